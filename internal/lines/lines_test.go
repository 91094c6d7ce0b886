package lines

import (
	"strings"
	"testing"
)

// endless repeats a text for ever.
type endless struct {
	text string
	rest strings.Reader
}

func (e *endless) Read(p []byte) (int, error) {
	if e.rest.Len() == 0 {
		e.rest.Reset(e.text)
	}
	return e.rest.Read(p)
}

func TestEndlessInputIsRefused(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		strings.Repeat("\n", 4096):          "line 4000001: the limit is",
		strings.Repeat("x", 1<<16-1) + "\n": "line 4097: the limit is",
		strings.Repeat("x", 4096):           "line 1: it is longer than",
	} {
		err := scan(&endless{text: text}, "pipe", 1<<16, func(string) error { return nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := ReadFile("/dev/zero", 1); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}
