package mpi

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// An exchange joins the launchers of one generation. In each round a launcher
// stores what its ranks have put, waits at a barrier of the job, and reads what all
// have stored. Its keys, in the job's metadata, go when their writer does:
//
//	nsd/mpi/GENERATION/layout             from node 0
//	nsd/mpi/GENERATION/ROUND/NODE/PART    packed values
type exchange struct {
	client  *client.Client
	session *client.Session
	member  api.Member

	mu       sync.Mutex // held for a whole round
	rounds   int        // begun so far
	deleting sync.WaitGroup
}

func keyPrefix(generation uint64) string { return fmt.Sprintf("nsd/mpi/%d/", generation) }

// round names both a round's barrier and the folder of its keys.
func (e *exchange) round(n int) string { return fmt.Sprint(keyPrefix(e.member.Generation), n, "/") }

// layout returns the same on every launcher. Only node 0 lists the members for it.
func (e *exchange) layout(ctx context.Context) (layout Layout, err error) {
	key := keyPrefix(e.member.Generation) + "layout"
	if *e.member.Rank != 0 {
		stored, err := untilAnswered(ctx, func() (api.Meta, error) { return e.session.Meta().Get(ctx, key, client.Wait(forever)) })
		if err != nil {
			return layout, err
		}
		return layout, json.Unmarshal(stored.Value, &layout)
	}
	members, err := collect(ctx, e.client.Members(ctx, e.member.Job))
	if err != nil {
		return layout, err
	}
	layout = Layout{Name: worldName(e.member, e.member.Job), SharedHosts: map[string]int{}}
	onHost := map[string]int{}
	for _, m := range members {
		if m.Rank != nil {
			layout.Sizes = append(layout.Sizes, int(m.Slots))
			if onHost[m.Host] += int(m.Slots); onHost[m.Host] > int(m.Slots) {
				layout.SharedHosts[m.Host] = onHost[m.Host]
			}
		}
	}
	value, _ := json.Marshal(layout) // plain data
	return layout, put(ctx, e.session.OwnedMeta(), key, value)
}

// departedKey is all that a launcher puts in its last round. Its value says whether a rank has used MPI.
const departedKey = ""

// depart is a launcher's last round, once all its ranks have exited with 0. Ranks elsewhere that are
// in a barrier meet it there, and so it shows that they would wait for ever.
func (e *exchange) depart(ctx context.Context, spoke bool) (anySpoke bool, err error) {
	_, departed, err := e.trade(ctx, map[string][]byte{departedKey: fmt.Append(nil, spoke)})
	if err == nil && len(departed) < int(e.member.Size) {
		err = errAwaited
	}
	return slices.Contains(departed, true), err
}

// trade takes this launcher's puts through a round, and returns those of all.
func (e *exchange) trade(ctx context.Context, puts map[string][]byte) (all map[string][]byte, departed []bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rounds++
	round := e.round(e.rounds)
	if err := putValues(ctx, e.session.OwnedMeta(), fmt.Sprint(round, *e.member.Rank, "/"), puts); err != nil {
		return nil, nil, err
	}
	if err := e.session.Barrier(ctx, round); err != nil {
		return nil, nil, err
	}
	if before := e.rounds - 1; *e.member.Rank == 0 && before > 0 { // which all have read by now
		e.deleting.Go(func() { e.delete(ctx, e.round(before), before) })
	}
	stored, err := collect(ctx, e.session.Meta().List(ctx, round))
	all = map[string][]byte{}
	for _, m := range stored {
		unpack(m.Value, all)
		if spoke, has := all[departedKey]; has {
			departed = append(departed, string(spoke) == "true")
			delete(all, departedKey)
		}
	}
	return all, departed, err
}

// close frees what is left, once the generation is over. Every launcher deletes
// the keys, since any of them may be the only one alive.
func (e *exchange) close(ctx context.Context) {
	e.deleting.Wait()
	if prefix := keyPrefix(e.member.Generation); *e.member.Rank == 0 {
		e.delete(ctx, prefix, e.rounds-1, e.rounds)
	} else {
		e.delete(ctx, prefix)
	}
}

// delete frees keys and the barriers of some rounds, in one request. If that
// fails, the keys still go with their writers, and the barriers with a reform.
func (e *exchange) delete(ctx context.Context, prefix string, rounds ...int) {
	var calls sync.WaitGroup
	for _, n := range rounds {
		calls.Go(func() { _ = e.client.DeleteBarrier(ctx, e.member.Job, e.round(n)) })
	}
	_, _ = e.session.Meta().DeletePrefix(ctx, prefix)
	calls.Wait()
}
