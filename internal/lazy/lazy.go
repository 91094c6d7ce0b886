// Package lazy puts off work that most runs of the program never need. Every job waits for
// its start twice, as a launcher and as a guardian.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles expr at its first use.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
