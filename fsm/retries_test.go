package fsm

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/idempotency"
)

func replayOf(first Outcome) Outcome { return Outcome{Results: first.Results, Replayed: true} }

func TestRetryGetsTheFirstReply(t *testing.T) {
	n := newNode(t)
	c := keyed("k", api.ReserveVpids{Count: 1}, api.CreateJob{}, api.AssignTag{})
	outcomes := n.apply(entryOf(Header{Term: 1}, c, c))
	first := outcomes[0]
	equal(t, codeOf(first.Results[0].Err), api.NotFound) // which a second run would not be
	equal(t, first.Replayed, false)
	equal(t, outcomes[1], replayOf(first))

	restarted := newNode(t)
	must(t, restarted.Restore(bytes.NewReader(n.snapshot())))
	c.Wait = time.Minute // not a part of the request
	equal(t, restarted.run(c), replayOf(first))
	equal(t, restarted.do(api.AssignTag{}), Result{Reply: api.Tag{Tag: 2001}})
}

func TestKeyWithAnotherRequestIsRefused(t *testing.T) {
	n := newNode(t)
	n.run(keyed("k", api.CreateJob{}))
	for _, other := range []Command{
		keyed("k", api.CreateName{}),
		keyed("k", api.CreateJob{Cell: new(uint32(0))}),
		keyed("k", api.CreateJob{}, api.CreateJob{}),
		{Key: "k", Ops: []api.Op{api.CreateJob{}}, Batch: true},
	} {
		equal(t, codeOf(n.run(other).Err), api.KeyReused)
	}
	equal(t, n.live().Jobs.Next(), uint32(1))
}

func TestNoChangeUsesNoKey(t *testing.T) {
	n := busyNode(t)
	for _, op := range []api.Op{
		tagOf("checkpoint"), api.DefineType{Name: "particle"}, api.CreateCell{Site: "lab", Resource: "rack1"},
		api.AddNodes{Names: []string{"n1"}}, api.CreateJob{Name: new("train")}, api.DeleteJob{Job: 9},
		api.SetLimits{MaxType: new(uint32(253))}, api.CreateName{},
	} {
		// A change earlier in the entry is not this command's.
		outcome := n.apply(entryOf(Header{Term: 1}, keyed("", api.AssignTag{}), keyed("k", op)))[1]
		equal(t, outcome.Err, nil)
	}
	equal(t, codeOf(n.run(keyed("k", tagOf("checkpoint"))).Err), api.KeyReused) // the last one did change something
}

func TestKeyLastsFiveMinutesAndItsWait(t *testing.T) {
	for _, wait := range []time.Duration{0, api.MaxWait} {
		n := newNode(t)
		c := Command{Key: "k", Ops: []api.Op{api.AssignTag{}}, Wait: wait}
		// The time that an entry carries passed before its commands.
		first := n.apply(entryOf(Header{Term: 1, ElapsedMs: time.Hour.Milliseconds()}, c))[0]
		due, waiting := n.whole().Due()
		if promised := 5*time.Minute + wait; !waiting || due < promised || due > promised+time.Minute {
			t.Fatalf("with a wait of %v, Due() = %v, %v", wait, due, waiting)
		}
		n.tick(due.Milliseconds() - 1)
		equal(t, n.run(c), replayOf(first))
		n.tick(1)
		_, waiting = n.whole().Due()
		equal(t, waiting, false)
		equal(t, n.live().Retries.Bytes(), 0)
		equal(t, n.run(c), Outcome{Results: []Result{{Reply: api.Tag{Tag: 2001}}}})
	}
}

func TestTimeFromAnotherTermIsNotCounted(t *testing.T) {
	n, c := newNode(t), keyed("k", api.AssignTag{})
	first := n.run(c)
	_, outcomes, err := n.Apply(2, 3, entryOf(Header{Term: 1, ElapsedMs: 2 * idempotency.KeepMs}, c))
	must(t, err)
	equal(t, outcomes[0], replayOf(first))
	equal(t, n.live().NowMs, 0)
}

func TestManyKeysExpireInSteps(t *testing.T) {
	n := newNode(t)
	for i := range idempotency.ExpireBatch + 1 {
		n.live().Retries.Put(&idempotency.Entry{Key: fmt.Sprint(i), ExpiresMs: 1})
	}
	n.whole().Recount(n.live())
	n.tick(1)
	due, waiting := n.whole().Due()
	equal(t, waiting && due <= 0, true)
	n.tick(0)
	equal(t, n.live().Retries.Bytes(), 0)
}

func TestFullRetryTableRefusesKeysAndDropsNone(t *testing.T) {
	n, old, fresh := newNode(t), keyed("old", api.AssignTag{}), keyed("fresh", api.AssignTag{})
	first := n.run(old)
	shared := make([]byte, 1<<20) // weighs the same in each row, and is there once
	for i := range idempotency.MaxBytes / len(shared) {
		n.live().Retries.Put(&idempotency.Entry{Key: fmt.Sprint(i), ExpiresMs: idempotency.KeepMs, Results: shared})
	}
	equal(t, codeOf(n.run(fresh).Err), api.Overloaded)
	equal(t, n.run(old), replayOf(first))
	equal(t, n.do(api.AssignTag{}), Result{Reply: api.Tag{Tag: 2001}})
	n.tick(idempotency.KeepMs)
	equal(t, n.run(fresh).Results, []Result{{Reply: api.Tag{Tag: 2002}}})
}

func TestHugeResultsSurviveASnapshot(t *testing.T) {
	n := newNode(t)
	n.live().Retries.Put(&idempotency.Entry{Key: "k", ExpiresMs: 1, Results: bytes.Repeat([]byte("abc"), 6<<20+1)})
	n.whole().Recount(n.live())
	var snapshot bytes.Buffer
	must(t, n.whole().Save(&snapshot))
	loaded, err := state.Load(&snapshot)
	must(t, err)
	got, _ := loaded.Default().Retries.Find("k", idempotency.Fingerprint{})
	want, _ := n.live().Retries.Find("k", idempotency.Fingerprint{})
	equal(t, bytes.Equal(got.Results, want.Results) && loaded.Bytes() == n.whole().Bytes(), true)
}
