package client

import (
	"io"
	"net/http"
	"path"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsd/nsd/api"
)

func TestALeaseIsLostOneTTLAfterItsLastRenewalWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Pointer[time.Time]
		c := inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			switch lease := (api.Lease{Lease: 1}); {
			case path.Base(r.URL.Path) == "batch":
				reply(w, map[string]any{"results": []api.Lease{lease}})
			case sent.CompareAndSwap(nil, new(time.Now())):
				time.Sleep(memoryTTL / 8) // which the lease must not count
				reply(w, lease)
			default:
				hang(w, r)
			}
		}, func(*http.Request) {})
		lease, err := c.NewLease(t.Context(), memoryTTL)
		equal(t, "error", err, nil)
		<-lease.Done()
		equal(t, "its life after the renewal", time.Since(*sent.Load()), memoryTTL)
		wantError(t, lease.Err(), api.Fenced, "could not be renewed")
	})
}
