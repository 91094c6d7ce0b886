package proc

import (
	"slices"
	"strings"
	"testing"
)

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

func TestPrefixerDoesNotDependOnHowWritesAreCut(t *testing.T) {
	long := strings.Repeat("x", maxLineBytes)
	for in, want := range map[string]string{
		"":             "",
		"a\n\nb":       "> a\n> \n> b\n",
		"a\r\nb\r\n":   "> a\r\n> b\r\n",
		"1%\r2%\rok\n": "> 1%\r> 2%\r> ok\n",
		long + "y\n":   "> " + long + "\n> y\n",
	} {
		for _, size := range []int{1, 2, 3, 1 << 20} {
			var out strings.Builder
			p := &prefixer{to: &out, prefix: "> "}
			for piece := range slices.Chunk([]byte(in), size) {
				_, _ = p.Write(piece)
			}
			p.Close()
			if out.String() != want {
				t.Errorf("%.20q in pieces of %d: got %.40q", in, size, out.String())
			}
		}
	}
}
