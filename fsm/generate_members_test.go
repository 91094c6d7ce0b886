package fsm

import (
	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/membership"
)

var (
	aJob    = rapid.SampledFrom([]uint32{0, 0, 0, 1})
	aMember = rapid.SampledFrom([]string{"m1", "m2", "m3"})
	aToken  = rapid.Uint64Range(1, 3) // an incarnation, generation or attempt
	aRef    = rapid.Custom(func(t *rapid.T) membership.Ref {
		return membership.Ref{Job: draw(t, aJob), ID: draw(t, aMember), Incarnation: draw(t, aToken)}
	})
)

func aRegistration(t *rapid.T) api.Op {
	return api.Register{
		Job: draw(t, aJob), ID: draw(t, aMember), IP: draw(t, rapid.SampledFrom([]string{"10.0.0.9", "10.0.0.10"})),
		Data: maybe(t, aName), Incarnation: draw(t, rapid.SampledFrom([]uint64{0, 0, 1, 2})), Replace: draw(t, rapid.Bool()),
	}
}

func aJoin(t *rapid.T) api.JoinGroup {
	return api.JoinGroup{Job: draw(t, aJob), Group: draw(t, aName), ID: draw(t, aMember)}
}

var memberOps = []maker{
	func(t *rapid.T) api.Op {
		return api.CreateJob{Roles: map[string]api.Role{"w": {Min: 1, Max: draw(t, rapid.Uint32Range(0, 2))}}}
	},
	func(t *rapid.T) api.Op {
		return api.CreateJob{Roles: map[string]api.Role{"a": {Min: 1, Max: 3}, "b": {Min: 1, Max: draw(t, rapid.Uint32Range(0, 2))}}}
	},
	aRegistration, aRegistration, aRegistration,
	func(t *rapid.T) api.Op {
		return api.Unregister{Job: draw(t, aJob), ID: draw(t, aMember), Done: draw(t, rapid.Bool())}
	},
	func(t *rapid.T) api.Op {
		failure := maybe(t, rapid.Just(api.Failure{Host: "h", Message: "exit 1"}))
		return api.Reform{Job: draw(t, aJob), Generation: draw(t, aToken), Failure: failure}
	},
	func(t *rapid.T) api.Op { return api.Abort{Job: draw(t, anID), Message: "stop"} },
	func(t *rapid.T) api.Op {
		return api.Reform{Job: draw(t, aJob), Generation: draw(t, aToken), Failure: new(api.Failure), Member: draw(t, aMember), Output: "o"}
	},
	func(t *rapid.T) api.Op {
		return api.Unregister{Job: draw(t, aJob), ID: draw(t, aMember), Reason: "killed"}
	},
	func(t *rapid.T) api.Op { return api.CancelJob{Job: draw(t, anID)} },
	func(t *rapid.T) api.Op {
		return api.Exclude{Job: draw(t, aJob), Name: draw(t, aMember), Undo: draw(t, rapid.Bool())}
	},
	func(t *rapid.T) api.Op {
		return api.AddOutput{Job: draw(t, aJob), Generation: draw(t, aToken), Member: draw(t, aMember), Output: "o"}
	},
	func(t *rapid.T) api.Op {
		return api.PruneJobs{OlderThanMs: new(draw(t, rapid.Int64Range(0, 1))), WithTasks: draw(t, rapid.Bool()), DryRun: draw(t, rapid.Bool())}
	},
	func(t *rapid.T) api.Op { return aJoin(t) },
	func(t *rapid.T) api.Op { return api.LeaveGroup(aJoin(t)) },
	func(t *rapid.T) api.Op {
		who := draw(t, aRef)
		return api.Arrive{Job: who.Job, Name: "b", Member: who.ID, Incarnation: who.Incarnation, Generation: draw(t, aToken)}
	},
	func(t *rapid.T) api.Op { return api.DeleteBarrier{Job: draw(t, aJob), Name: "b"} },
	func(t *rapid.T) api.Op {
		silent := state.Silent{Who: draw(t, aRef), ForMs: draw(t, rapid.SampledFrom([]int64{1, api.DefaultTTLMs}))}
		return state.Silence{Members: []state.Silent{silent}}
	},
	func(t *rapid.T) api.Op { return state.Heard(draw(t, aRef)) },
}
