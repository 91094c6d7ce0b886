package mpi

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// An Exchange joins the launchers of one generation. In each round a launcher
// stores what its ranks have put, waits at a barrier of the job, and reads what all
// have stored. Its keys, in the job's metadata, go when their writer does:
//
//	mpi/GENERATION/world                      from node 0
//	mpi/GENERATION/ROUND/puts/NODE/PART       lines of "key value"
//	mpi/GENERATION/ROUND/departed/NODE        in place of puts, once its ranks have exited
type Exchange struct {
	client  *client.Client
	session *client.Session
	member  api.Member

	mu       sync.Mutex // held for a whole round
	rounds   int        // begun so far
	deleting sync.WaitGroup
}

// NewExchange returns the exchange of the generation in which the session is ranked.
func NewExchange(cl *client.Client, session *client.Session) *Exchange {
	return &Exchange{client: cl, session: session, member: session.Member()}
}

func (e *Exchange) prefix() string { return fmt.Sprintf("mpi/%d/", e.member.Generation) }

// round names both a round's barrier and the folder of its keys.
func (e *Exchange) round(n int) string { return fmt.Sprintf("%s%d/", e.prefix(), n) }

// World returns the same on every launcher. Only node 0 lists the members for it.
func (e *Exchange) World(ctx context.Context) (world World, err error) {
	key := e.prefix() + "world"
	if *e.member.Rank != 0 {
		stored, err := untilAnswered(ctx, func() (api.Meta, error) {
			return e.session.Meta().Get(ctx, key, client.Wait(api.MaxPeriodMs*time.Millisecond))
		})
		if err != nil {
			return world, err
		}
		return world, json.Unmarshal(stored.Value, &world)
	}
	members, err := collect(ctx, e.client.Members(ctx, e.member.Job))
	if err != nil {
		return world, err
	}
	var ranks []int
	for _, m := range members {
		if m.Rank != nil {
			ranks = append(ranks, int(m.Slots))
		}
	}
	world = NewWorld(ranks...)
	value, err := json.Marshal(world)
	if err != nil {
		return world, err
	}
	return world, e.put(ctx, key, value)
}

// A departure says that all ranks of a launcher have exited with 0.
type departure string

const (
	spokePMI departure = "spoke" // one of them at least
	silent   departure = "silent"
)

// barrier takes this launcher's puts through a round, and returns those of all.
func (e *Exchange) barrier(ctx context.Context, puts map[string]string) (map[string]string, []departure, error) {
	return e.meet(ctx, func(round string) error {
		for i, part := range encodePuts(puts) {
			if err := e.put(ctx, fmt.Sprintf("%sputs/%d/%d", round, *e.member.Rank, i), part); err != nil {
				return err
			}
		}
		return nil
	})
}

// depart is a launcher's last round. Ranks elsewhere that are in a barrier meet it
// there, and so it shows that they would wait for ever.
func (e *Exchange) depart(ctx context.Context, spoke bool) (anySpoke bool, err error) {
	d := silent
	if spoke {
		d = spokePMI
	}
	_, departed, err := e.meet(ctx, func(round string) error {
		return e.put(ctx, fmt.Sprintf("%sdeparted/%d", round, *e.member.Rank), []byte(d))
	})
	if err == nil && len(departed) < int(e.member.Size) {
		err = errAwaited
	}
	return slices.Contains(departed, spokePMI), err
}

func (e *Exchange) meet(ctx context.Context, store func(round string) error) (puts map[string]string, departed []departure, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rounds++
	round := e.round(e.rounds)
	if err := store(round); err != nil {
		return nil, nil, err
	}
	if err := e.session.Barrier(ctx, round); err != nil {
		return nil, nil, err
	}
	if before := e.rounds - 1; *e.member.Rank == 0 && before > 0 { // which all have read by now
		e.deleting.Go(func() { e.delete(ctx, e.round(before), before) })
	}
	stored, err := collect(ctx, e.session.Meta().List(ctx, round))
	if err != nil {
		return nil, nil, err
	}
	puts, departed = decodeRound(round, stored)
	return puts, departed, nil
}

// encodePuts packs puts into values that the cluster takes.
func encodePuts(puts map[string]string) (parts [][]byte) {
	for key, value := range puts {
		line := key + " " + value + "\n"
		if len(parts) == 0 || len(parts[len(parts)-1])+len(line) > api.MaxValueBytes {
			parts = append(parts, nil)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], line...)
	}
	return parts
}

func decodeRound(round string, stored []api.Meta) (puts map[string]string, departed []departure) {
	puts = map[string]string{}
	for _, m := range stored {
		if strings.HasPrefix(m.Key, round+"departed/") {
			departed = append(departed, departure(m.Value))
			continue
		}
		for line := range strings.Lines(string(m.Value)) {
			key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			puts[key] = value
		}
	}
	return puts, departed
}

// Close frees what is left, once the generation is over. Every launcher deletes
// the keys, since any of them may be the only one alive.
func (e *Exchange) Close(ctx context.Context) {
	e.deleting.Wait()
	if *e.member.Rank == 0 {
		e.delete(ctx, e.prefix(), e.rounds-1, e.rounds)
	} else {
		e.delete(ctx, e.prefix())
	}
}

// delete frees keys and the barriers of some rounds, in one request. If that
// fails, the keys still go with their writers, and the barriers with a reform.
func (e *Exchange) delete(ctx context.Context, prefix string, rounds ...int) {
	var calls sync.WaitGroup
	for _, n := range rounds {
		calls.Go(func() { _ = e.client.DeleteBarrier(ctx, e.member.Job, e.round(n)) })
	}
	_, _ = e.session.Meta().DeletePrefix(ctx, prefix)
	calls.Wait()
}

func (e *Exchange) put(ctx context.Context, key string, value []byte) error {
	_, err := untilAnswered(ctx, func() (uint64, error) { return e.session.OwnedMeta().Put(ctx, key, value) })
	return err
}
