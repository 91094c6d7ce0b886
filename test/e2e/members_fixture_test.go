package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const shortTTL, longTTL = 2 * time.Second, time.Hour

// A jobFixture is one job on three real servers, reached by plain HTTP so that no
// client hides what a server said. Paths are relative to the job.
type jobFixture struct {
	*testcluster.Cluster
	t     *testing.T
	ttl   time.Duration
	http  http.Transport
	path  string
	calls int
}

// startJob makes the test parallel. roles is the inside of a JSON object.
func startJob(t *testing.T, ttl time.Duration, roles string) *jobFixture {
	t.Parallel()
	j := &jobFixture{Cluster: testcluster.Start(t, 3), t: t, ttl: ttl, path: "/v1/jobs"}
	t.Cleanup(j.http.CloseIdleConnections)
	var job api.Job
	j.do("POST ", fmt.Sprintf(`{"ttl_ms":%d,"roles":{%s}}`, ttl.Milliseconds(), roles), &job)
	j.path += fmt.Sprint("/", job.Job)
	return j
}

// ask makes one try on one node, and decodes the reply unless that is nil.
func (j *jobFixture) ask(ctx context.Context, n *testcluster.Node, call, key, body string, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, testcluster.Patience)
	defer cancel()
	method, path, _ := strings.Cut(call, " ")
	req, err := http.NewRequestWithContext(ctx, method, n.URL(j.path+path), strings.NewReader(body))
	if err != nil {
		return err
	}
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	resp, err := j.http.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	var refusal api.ErrorReply
	switch {
	case err != nil || resp.StatusCode == http.StatusOK && reply == nil:
		return err
	case resp.StatusCode == http.StatusOK:
		return json.Unmarshal(data, reply)
	case json.Unmarshal(data, &refusal) == nil && refusal.Error != nil:
		return refusal.Error
	}
	return fmt.Errorf("%s: %q", resp.Status, data)
}

// do asks one live node after another until one answers. A refusal fails the test.
func (j *jobFixture) do(call, body string, reply any) {
	j.t.Helper()
	j.doWithKey(call, fmt.Sprint("call ", j.calls), body, reply)
}

func (j *jobFixture) doWithKey(call, key, body string, reply any) {
	j.t.Helper()
	testcluster.Eventually(j.t, "an answer to "+call, func() error {
		j.calls++
		live := j.Live()
		err := j.ask(j.t.Context(), live[j.calls%len(live)], call, key, body, reply)
		if e := api.AsError(err); e != nil && e.Code != api.Unavailable && e.Code != api.OutcomeUnknown {
			j.t.Fatalf("%s %s: %v", call, body, err)
		}
		return err
	})
}

func (j *jobFixture) register(id, body string) (m api.Member) {
	j.t.Helper()
	j.do("PUT /members/"+id, body, &m)
	return m
}

func (j *jobFixture) member(id string) (m api.Member) {
	j.t.Helper()
	j.do("GET /members/"+id, "", &m)
	return m
}

func heartbeatOf(m api.Member) (call, body string) {
	return "POST /members/" + m.ID + "/heartbeat", fmt.Sprintf(`{"incarnation":%d}`, m.Incarnation)
}

func (j *jobFixture) beat(ctx context.Context, n *testcluster.Node, m api.Member) error {
	call, body := heartbeatOf(m)
	return j.ask(ctx, n, call, "", body, nil)
}

func (j *jobFixture) wantAlive(m api.Member) {
	j.t.Helper()
	call, body := heartbeatOf(m)
	j.do(call, body, nil)
}

// keepAlive heartbeats until the test ends, to every node, as any may be down.
func (j *jobFixture) keepAlive(m api.Member) api.Member {
	var beating sync.WaitGroup
	j.t.Cleanup(beating.Wait)
	for _, n := range j.Nodes {
		beating.Go(func() {
			for pace := time.Tick(j.ttl / 20); j.t.Context().Err() == nil; <-pace {
				ctx, cancel := context.WithTimeout(j.t.Context(), j.ttl/4)
				_ = j.beat(ctx, n, m) // wantAlive gives the verdict
				cancel()
			}
		})
	}
	return m
}

// wantTimeout waits for the timeout of a member that last spoke no sooner than sent.
func (j *jobFixture) wantTimeout(m api.Member, sent time.Time) {
	j.t.Helper()
	testcluster.Eventually(j.t, m.ID+" to time out", func() error {
		if state := j.member(m.ID).State; state != api.TimedOut {
			return fmt.Errorf("it is %s", state)
		}
		return nil
	})
	if silence := time.Since(sent); silence < j.ttl {
		j.t.Errorf("%s timed out after %v, with a ttl of %v", m.ID, silence, j.ttl)
	} else {
		j.t.Logf("%s was seen to time out %v after its ttl", m.ID, silence-j.ttl)
	}
}

// outlastTTL returns once the cluster itself has counted a whole ttl.
func (j *jobFixture) outlastTTL() {
	j.t.Helper()
	sent := time.Now()
	j.wantTimeout(j.register("canary", ""), sent)
}

// awaitLoggedSilence waits for the leader's next entry, which in a job with no other
// writes is the silence of a member, unless that has timed out.
func (j *jobFixture) awaitLoggedSilence(id string) {
	j.t.Helper()
	j.member(id) // a read, which follows the leader's first entry
	leader := j.Leader()
	before, err := leader.Status()
	must(j.t, err)
	testcluster.Eventually(j.t, "the silence of "+id+" to be logged", func() error {
		now, err := leader.Status()
		if err == nil && now.AppliedIndex == before.AppliedIndex && j.member(id).State != api.TimedOut {
			return errors.New("it is not")
		}
		return err
	})
}

func (j *jobFixture) handOver(heir *testcluster.Node) {
	j.t.Helper()
	cl := j.Client()
	testcluster.Eventually(j.t, heir.ID+" to lead", func() error {
		_, err := cl.Transfer(j.t.Context(), heir.ID)
		return err
	})
}

func (j *jobFixture) awaitWaiter(n *testcluster.Node) {
	j.t.Helper()
	testcluster.Eventually(j.t, "a wait to open", func() error {
		if !strings.Contains(request(j.t, n.HTTP, "GET /metrics", ""), "\nnsd_http_waiters 1\n") {
			return errors.New("none has")
		}
		return nil
	})
}
