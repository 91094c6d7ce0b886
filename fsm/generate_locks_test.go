package fsm

import (
	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

var aLease = rapid.Uint64Range(1, 3)

var lockOps = []maker{
	func(t *rapid.T) api.Op { return api.GrantLease{TTLMs: maybe(t, rapid.Just[int64](api.MinTTLMs))} },
	func(t *rapid.T) api.Op { return state.RenewLease{Lease: draw(t, aLease)} },
	func(t *rapid.T) api.Op { return api.RevokeLease{Lease: draw(t, aLease)} },
	func(t *rapid.T) api.Op {
		return api.AcquireLock{
			Name: draw(t, aName), Lease: draw(t, aLease), Value: draw(t, aName),
			Limit: maybe(t, rapid.Uint32Range(1, 2)), Try: draw(t, rapid.Bool()),
		}
	},
	func(t *rapid.T) api.Op { return api.ReleaseLock{Name: draw(t, aName), Lease: draw(t, aLease)} },
	func(t *rapid.T) api.Op {
		return api.PutMeta{Job: maybe(t, aJob), Key: draw(t, aName), Lease: draw(t, aLease)}
	},
	func(t *rapid.T) api.Op {
		return state.Silence{Leases: []state.SilentLease{{Lease: draw(t, aLease), ForMs: draw(t, rapid.Int64Range(1, 2*api.MinTTLMs))}}}
	},
}
