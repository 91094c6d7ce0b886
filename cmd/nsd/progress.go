package main

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/nsd/nsd/api"
)

// progress keeps one line of standard error up to date. It is silent unless
// that is a terminal and the work takes more than one request.
type progress struct {
	total   int
	start   time.Time
	visible bool
}

func newProgress(total int) progress {
	return progress{total, time.Now(), total > api.MaxBatch && term.IsTerminal(int(os.Stderr.Fd()))}
}

// clear makes way for results, which may go to the same terminal.
func (p progress) clear() {
	if p.visible {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

func (p progress) show(done int) {
	if !p.visible {
		return
	}
	elapsed := time.Since(p.start).Seconds()
	if done == p.total {
		fmt.Fprintf(os.Stderr, "%d names in %.1f s\n", done, elapsed)
		return
	}
	fmt.Fprintf(os.Stderr, "%d of %d names (%d%%), %.0f a second", done, p.total, 100*done/p.total, float64(done)/elapsed)
}
