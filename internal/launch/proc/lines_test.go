package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// heldSink returns a sink whose first write is still under way, and what has been queued since.
func heldSink() (s *Sink, queued func() string) {
	s = newSink(nil, nil)
	s.queue = []chunk{{}}
	return s, func() (text string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, c := range s.queue {
			text += string(c.data)
		}
		return text
	}
}

func TestAPrefixDoesNotDependOnHowWritesAreCut(t *testing.T) {
	long := strings.Repeat("x", maxLineBytes)
	for in, want := range map[string]string{
		"":             "",
		"a\n\nb":       "> a\n> \n> b\n",
		"a\r\nb\r\n":   "> a\r\n> b\r\n",
		"1%\r2%\rok\n": "> 1%\r> 2%\r> ok\n",
		long + "y\n":   "> " + long + "y\n",
	} {
		for _, size := range []int{1, 2, 3, 1 << 20} {
			s, queued := heldSink()
			p := newPrefixer(s, "> ")
			for piece := range slices.Chunk([]byte(in), size) {
				_, _ = p.Write(piece)
			}
			if p.Close(); queued() != want {
				t.Errorf("%.20q in pieces of %d: got %.40q", in, size, queued())
			}
		}
	}
}

func TestUnendedLines(t *testing.T) {
	block, flood := strings.Repeat("x", 4096), strings.Repeat("y", maxBacklogBytes)+"\n"
	// A step is the name of a writer and what it writes, or a pause.
	const pause = "."
	for name, c := range map[string]struct {
		steps []string
		want  string
	}{
		"a prompt shows":               {[]string{"aName? ", pause}, "a:Name? "},
		"a progress bar shows":         {[]string{"a1%", pause, "a\r2%", pause}, "a:1%\ra:2%"},
		"dots stay on their line":      {[]string{"a.", pause, "a.", pause, "a\n"}, "a:..\n"},
		"a quick line stays whole":     {[]string{"aone ", "btwo\n", "aline\n"}, "b:two\na:one line\n"},
		"another writer has its own":   {[]string{"aone", pause, "btwo\n", "amore\n"}, "a:one\nb:two\na:more\n"},
		"a line is ended only once":    {[]string{"aone", pause, "btwo\n", "a\n"}, "a:one\nb:two\n"},
		"a full buffer is no prompt":   {[]string{"a" + block, pause, "btwo\n", "a\n"}, "b:two\na:" + block + "\n"},
		"a slow reader breaks no line": {[]string{"b" + flood, "aone ", pause, "btwo\n", "aline\n"}, "b:" + flood + "b:two\na:one line\n"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, queued := heldSink()
			writers := map[byte]*prefixer{'a': newPrefixer(s, "a:"), 'b': newPrefixer(s, "b:")}
			for _, step := range c.steps {
				if step == pause {
					time.Sleep(time.Second)
				} else {
					_, _ = writers[step[0]].Write([]byte(step[1:]))
				}
			}
			if got := queued(); got != c.want {
				t.Errorf("%s: got %.80q", name, got)
			}
		})
	}
}

func TestAConsoleWaitsForItsReaderUntilItIsHurried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := heldSink()
		s.file = os.Stdout
		fmt.Fprint(s, "unread")
		began := time.Now()
		hurry, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		err := (&Console{Stdout: s, Stderr: s, notes: s}).Close(hurry, nil)
		if took := time.Since(began); took < time.Hour || !errors.Is(err, ErrOutputLost) {
			t.Errorf("after %v: %v", took, err)
		}
	})
}
