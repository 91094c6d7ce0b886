package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestAPausedLeaderEvictsNobodyAndServesNoStaleRead(t *testing.T) {
	j := startJob(t, shortTTL, "")
	live, replaced := j.keepAlive(j.register("live", "")), j.keepAlive(j.register("replaced", ""))
	j.do("PUT /meta/k", "1", nil)
	old := j.Leader()
	old.Pause()
	j.outlastTTL()
	j.do("PUT /meta/k", "2", nil)
	j.register("replaced", `{"replace":true}`)

	// The kernel takes these in, so they are the first that the old leader sees.
	var queued, answered sync.WaitGroup
	for range 8 {
		queue := func(ask func(context.Context)) {
			queued.Add(1)
			sent := sync.OnceFunc(queued.Done)
			answered.Go(func() {
				defer sent()
				ask(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
					WroteRequest: func(httptrace.WroteRequestInfo) { sent() },
				}))
			})
		}
		queue(func(ctx context.Context) {
			var value int
			if err := j.ask(ctx, old, "GET /meta/k", "", "", &value); value != 2 && !errors.Is(err, api.Unavailable) {
				t.Errorf("the old leader read %d, %v", value, err)
			}
		})
		queue(func(ctx context.Context) {
			if err := j.beat(ctx, old, replaced); !errors.Is(err, api.Fenced) && !errors.Is(err, api.Unavailable) {
				t.Errorf("the old leader answered a replaced member's heartbeat with %v", err)
			}
		})
	}
	queued.Wait()
	old.Resume()
	answered.Wait()
	j.handOver(old)
	j.outlastTTL()
	j.wantAlive(live)
}

func TestFrequentElectionsTimeOutOnlyTheDead(t *testing.T) {
	j := startJob(t, shortTTL, "")
	live, began := j.keepAlive(j.register("live", "")), time.Now()
	j.register("dead", "")
	for term := 0; term < 6 || j.member("dead").State != api.TimedOut; term++ {
		if term == 30 {
			t.Fatal("30 leaders have kept a dead member alive")
		}
		leader := j.Leader()
		if term%2 == 0 {
			j.handOver(j.Others(leader)[0])
		} else {
			leader.Kill()
			j.Leader()
			leader.Start()
		}
		j.awaitLoggedSilence("dead")
		if j.member("dead").State == api.TimedOut && time.Since(began) < shortTTL {
			t.Fatal("the timeout was early")
		}
	}
	j.wantAlive(live)
}

func TestATimeoutIsNeverEarly(t *testing.T) {
	j := startJob(t, shortTTL, "")
	for i, n := range j.Nodes {
		sent := time.Now()
		m := j.register(fmt.Sprint("m", i), "")
		time.Sleep(shortTTL / 4) // so that a heartbeat which did not count would show
		if now := time.Now(); j.beat(t.Context(), n, m) == nil {
			sent = now
		}
		j.wantTimeout(m, sent)
		if err := j.beat(t.Context(), n, m); !errors.Is(err, api.Fenced) && !errors.Is(err, api.Unavailable) {
			t.Errorf("a heartbeat after the timeout got %v", err)
		}
	}
}

// A repeat changes nothing, and must still end the silence that a leader has logged.
func TestARepeatedRequestCountsAsAHeartbeatUnderTheNextLeader(t *testing.T) {
	j := startJob(t, 3*shortTTL, "")
	joiner := j.register("joiner", "")
	repeatable := func() {
		j.doWithKey("PUT /members/newcomer", "register", "", nil)
		j.doWithKey(fmt.Sprint("PUT /groups/g/members/joiner?incarnation=", joiner.Incarnation), "join", "", nil)
	}
	repeatable()
	j.handOver(j.Others(j.Leader())[0])
	j.awaitLoggedSilence("joiner")

	sent := time.Now()
	repeatable()
	j.handOver(j.Others(j.Leader())[0])
	testcluster.Eventually(t, "either to time out", func() error {
		var job api.Job
		if j.do("GET ", "", &job); job.TimedOut == 0 {
			return errors.New("neither has")
		}
		return nil
	})
	if silence := time.Since(sent); silence < j.ttl {
		t.Errorf("one timed out after %v, with a ttl of %v", silence, j.ttl)
	}
}

func TestALostQuorumEvictsNobody(t *testing.T) {
	j := startJob(t, shortTTL, "")
	m := j.register("m", "")
	leader := j.Leader()
	followers, logged := j.Others(leader), len(leader.Log())
	for _, n := range followers {
		n.Pause()
	}
	testcluster.Eventually(t, "3 s, longer than the ttl, with no leader", func() error {
		if !strings.Contains(leader.Log()[logged:], "there is no leader") {
			return errors.New("the old one has not said so")
		}
		return nil
	})
	for _, n := range followers {
		n.Resume()
	}
	j.wantAlive(m)
	j.keepAlive(m)
	j.outlastTTL()
	j.wantAlive(m)
}

func TestHeartbeatsAddNoLogEntries(t *testing.T) {
	j := startJob(t, shortTTL, "")
	m := j.keepAlive(j.register("m", ""))
	for range 5 {
		j.wantAlive(m) // so that this leader has heard it
		leader := j.Leader()
		before, err := leader.Status()
		beats := 0
		for began, pace := time.Now(), time.Tick(5*time.Millisecond); beats < 300 || time.Since(began) < 2*shortTTL; <-pace {
			j.wantAlive(m)
			beats++
		}
		after, errAfter := leader.Status()
		if must(t, err, errAfter); after.Term != before.Term {
			continue // an election has entries of its own
		}
		if after.AppliedIndex != before.AppliedIndex {
			t.Errorf("%d heartbeats took the log from %d to %d", beats, before.AppliedIndex, after.AppliedIndex)
		}
		return
	}
	t.Fatal("no leader lasted")
}

func TestRanksAreInNumericOrderWhateverTheArrival(t *testing.T) {
	j := startJob(t, longTTL, `"w":{"min":4}`)
	want := []string{"z 10.0.0.9", "node7 10.0.0.10", "node66 10.0.0.10", "a 10.0.0.100"}
	for generation, arrival := range [][]int{{3, 2, 1, 0}, {0, 1, 2, 3}, {2, 0, 3, 1}} {
		for _, i := range arrival {
			id, ip, _ := strings.Cut(want[i], " ")
			j.register(id, fmt.Sprintf(`{"ip":%q,"replace":true}`, ip))
		}
		for rank, name := range want {
			if m := j.member(strings.Fields(name)[0]); m.Rank == nil || int(*m.Rank) != rank {
				t.Errorf("arriving as %v, %s has not rank %d: %+v", arrival, name, rank, m)
			}
		}
		j.do("POST /reform", fmt.Sprintf(`{"generation":%d}`, generation+1), nil)
	}
}

func TestAWaitForARankOutlastsAnElection(t *testing.T) {
	j := startJob(t, longTTL, `"w":{"min":2}`)
	leader := j.Leader()
	follower := j.Others(leader)[0]
	var m api.Member
	ended := make(chan error, 1)
	go func() { ended <- j.ask(t.Context(), follower, "PUT /members/b?wait=1m", "", `{"ip":"10.0.0.2"}`, &m) }()
	j.awaitWaiter(follower)
	leader.Kill()
	j.register("a", `{"ip":"10.0.0.1"}`)
	if err := <-ended; err != nil || m.Rank == nil || *m.Rank != 1 || m.Root.ID != "a" {
		t.Errorf("the wait ended in %+v, %v", m, err)
	}
}

func TestABarrierNamesWhoIsMissing(t *testing.T) {
	j := startJob(t, longTTL, `"w":{"min":3}`)
	a, b, late := j.register("a", ""), j.register("b", ""), j.register("late", "")
	arrive := func(m api.Member, missing ...string) {
		t.Helper()
		var got api.Barrier
		j.do("POST /barriers/start?wait=50ms", fmt.Sprintf(`{"member":%q,"incarnation":%d,"generation":1}`, m.ID, m.Incarnation), &got)
		if slices.Sort(got.Missing); got.Released != (len(missing) == 0) || !slices.Equal(got.Missing, missing) {
			t.Errorf("%s got %+v; want %q missing", m.ID, got, missing)
		}
	}
	arrive(a, "b", "late")
	arrive(b, "late")
	j.Leader().Kill()
	arrive(a, "late")
	arrive(late)
	arrive(b)
}

func TestASuccessorsKeyOutlivesTheFirstPublisher(t *testing.T) {
	j := startJob(t, shortTTL, "")
	publish := func(m api.Member, key, value string) {
		j.do(fmt.Sprintf("PUT /meta/%s?owner=%s&incarnation=%d", key, m.ID, m.Incarnation), value, nil)
	}
	first, heir := j.register("first", ""), j.keepAlive(j.register("heir", ""))
	sent := time.Now()
	publish(first, "only-its-own", "1")
	publish(first, "port", "1")
	publish(heir, "port", "2")
	j.wantTimeout(first, sent)

	var keys struct {
		Items []api.Meta `json:"items"`
	}
	j.do("GET /meta", "", &keys)
	if k := keys.Items; len(k) != 1 || k[0].Key != "port" || string(k[0].Value) != "2" || k[0].Owner != "heir" {
		t.Errorf("the keys are %+v", k)
	}
}
