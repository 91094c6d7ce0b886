package launch

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nsd/nsd/api"
)

// fillQuota leaves the namespace no room for even an empty key.
func (r *fixture) fillQuota() {
	_, err := r.client.PutNamespace(r.Context(), api.PutNamespace{Name: "default", QuotaBytes: new(int64(1 << 20))})
	r.check(err)
	for i, size := 0, 128<<10; size > 0; i++ {
		if _, err := r.client.Meta().Put(r.Context(), fmt.Sprint(i), make([]byte, size-1)); errors.Is(err, api.NoSpace) {
			size /= 2
		} else {
			r.check(err)
		}
	}
}

func TestARunningJobEndsAsUsualAtAFullQuota(t *testing.T) {
	for name, c := range map[string]struct {
		then, says string
		code       int
	}{
		"it succeeds": {"true", "", 0},
		"it restarts": {"[ $NSD_GENERATION = 2 ]", "", 0},
		"it fails":    {"[ $RANK = 1 ] && exit 7; sleep 120", "exit status 7; no restart is left", 7},
		"it stalls":   {"sleep 120", "failed: generation 2 stalled", 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, 1)
			const line = "mpiexec --job j --nodes 2 -n 2 --max-restarts 1 --stall-timeout 3s sh -c"
			script := announce + `until [ -e go ]; do touch $NSD_PROGRESS_FILE; sleep 0.05; done; ` + c.then
			nodes := []*process{r.start(line, script), r.start(line, script)}
			for _, p := range nodes {
				p.prints("gen 1")
			}
			r.fillQuota()
			r.write("go", "")
			for _, p := range nodes {
				p.exits(c.code)
				p.says(c.says)
			}
		})
	}
}
