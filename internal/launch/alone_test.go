package launch

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/nsd/nsd/api"
)

// A job's only node has no exit barrier, and so anything may happen to the job just before or after it leaves as done.
func TestALoneNodesExitCodeIsItsJobs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before, after string // commands
		script        string
		output        string
		code          int
		state         api.JobState
	}{
		"a reform":                  {before: "job reform j", output: "1\n2\n", state: api.Finished},
		"a reform, and then a fail": {before: "job reform j", script: "[ $NSD_GENERATION = 1 ]", output: "1\n2\n", code: 1, state: api.Failed},
		"a cancel":                  {before: "job cancel j", output: "1\n", code: 1, state: api.Failed},
		"its removal":               {before: "member unregister j a", output: "1\n", code: 1, state: api.Failed},
		"a late reform":             {after: "job reform j", output: "1\n", state: api.Finished},
		"a late delete":             {after: "job delete j", output: "1\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, 1)
			var seen atomic.Bool
			turn := make(chan struct{})
			pause := func() {
				for range 2 { // the test takes its turn, and gives it back
					select {
					case turn <- struct{}{}:
					case <-r.Context().Done():
					}
				}
			}
			addr := r.proxy(func(body []byte, forward func()) {
				if bytes.Contains(body, []byte(`"done":true`)) && !seen.Swap(true) {
					pause()
					defer pause()
				}
				forward()
			})
			p := r.start("run --job j --id a --nodes 1 --max-restarts 0 --addr "+addr+" -- sh -c", "echo $NSD_GENERATION; "+c.script)
			for _, command := range []string{c.before, c.after} {
				select {
				case <-turn:
				case <-p.exited:
					t.Fatal("it has not left as done")
				}
				if command != "" {
					r.start(command).exits(0)
				}
				<-turn
			}
			r.equal("the generations that ran", p.exits(c.code), c.output)
			if c.state != "" {
				r.equal("the state", r.job().State, c.state)
			}
		})
	}
}
