package replica

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsd/nsd/api"
)

// A lateHasher is server a, which has no hash of its own at first, and then another than b's.
type lateHasher struct{ verified int }

func (*lateHasher) servers() serverList { return make(serverList, 2) }
func (*lateHasher) Status() api.Status  { return api.Status{ID: "a"} }
func (*lateHasher) Ready() error        { return nil }

func (h *lateHasher) Verify(context.Context) (api.Verification, error) {
	own := api.ServerHash{ID: "a", Hash: "1"}
	if h.verified++; h.verified < 3 {
		own = api.ServerHash{ID: "a", Error: "no state at that index"}
	}
	return api.Verification{Servers: []api.ServerHash{own, {ID: "b", Hash: "2"}}}, nil
}

func TestAServerThatComesBackComparesUntilItHasAHash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &comparer{replica: new(lateHasher), log: slog.New(slog.DiscardHandler)}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if c.run(ctx, true); !c.differs.Load() {
			t.Error("it has not found out that it differs")
		}
	})
}
