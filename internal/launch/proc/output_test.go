package proc

import "testing"

func TestTailIsValidText(t *testing.T) {
	for in, want := range map[string]string{"ab\n": "ab", "abcdef": "...cdef", "xéabc": "...?abc"} {
		end := &Tail{Limit: 4}
		for _, b := range []byte(in) {
			_, _ = end.Write([]byte{b})
		}
		if end.String() != want {
			t.Errorf("%q: got %q; want %q", in, end, want)
		}
	}
}
