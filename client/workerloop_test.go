package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/retry"
)

func TestAClaimHoldsTasksWhoseReportIsOnItsWay(t *testing.T) {
	t.Parallel()
	const claimPath = "/v1/jobs/0/tasks/claim"
	m := newCluster(t, 1)
	m.servePool()
	server, second := m.servers[0], make(chan string, 1)
	server.on(claimPath, inTurn(func(w http.ResponseWriter, _ *http.Request) {
		server.on("/v1/batch", hang)
		reply(w, api.Claim{Tasks: []api.Attempt{{Task: 7, Attempt: 1}}})
	}, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		second <- string(body)
		hang(w, r)
	}))
	c, ended := server.client(t, ample), make(chan error)
	go func() {
		ended <- c.Work(t.Context(), WorkConfig{ID: "m"}, func(context.Context, int, api.Attempt) ([]byte, error) { return nil, nil })
	}()
	equal(t, "what each claim holds", strings.Contains(<-second, `"holding":[7]`) &&
		strings.Contains(m.requests(claimPath)[0].body, `"holding":[]`), true)
	c.Close()
	equal(t, "error", <-ended, errClosed)
}

func TestAMessageIsCutToValidText(t *testing.T) {
	for _, text := range []string{"\xff" + strings.Repeat("é", api.MaxMessageBytes), strings.Repeat("a\xff", api.MaxMessageBytes)} {
		got := message(errors.New(text))
		equal(t, "valid", utf8.ValidString(got), true)
		equal(t, "full", len(got) <= api.MaxMessageBytes && len(got) > api.MaxMessageBytes-utf8.UTFMax, true)
	}
}

// The worker may run for hours yet, and until it leaves nobody else would get those tasks.
func TestAFinishingWorkerHandsBackWhatItsLastClaimGets(t *testing.T) {
	t.Parallel()
	const long, late = 0, 999
	m := newCluster(t, 1)
	m.servePool()
	server, finish, rejected := m.servers[0], make(chan struct{}), make(chan struct{})
	var next atomic.Uint64
	server.on("/v1/jobs/0/tasks/claim", func(w http.ResponseWriter, r *http.Request) {
		server.on("/v1/batch", func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if strings.Contains(string(body), api.RejectTask{}.OpName()) {
				close(rejected)
			}
			reply(w, map[string]any{"results": make([]struct{}, len(received{body: string(body)}.ops()))})
		})
		var op api.ClaimTasks
		_ = json.UnmarshalRead(r.Body, &op)
		var claim api.Claim
		if op.Ahead {
			close(finish)
			retry.Sleep(r.Context(), 100*time.Millisecond) // the cluster is slow to answer
			claim.Tasks = []api.Attempt{{Task: late, Attempt: 1}}
		} else {
			for range *op.Max {
				claim.Tasks = append(claim.Tasks, api.Attempt{Task: next.Add(1) - 1, Attempt: 1})
			}
		}
		reply(w, claim)
	})
	cfg := WorkConfig{ID: "m", Slots: 2, ClaimAhead: true, Finish: finish}
	err := server.client(t, ample).Work(t.Context(), cfg, func(_ context.Context, _ int, a api.Attempt) ([]byte, error) {
		switch a.Task {
		case late:
			t.Error("a task started after the worker was told to finish")
		case long:
			select {
			case <-rejected:
			case <-time.After(ample):
				t.Error("the task that was claimed last did not go back")
			}
		}
		return nil, nil
	})
	equal(t, "error", err, nil)
}

func TestAWorkerSendsNothingThatItsClusterWouldRefuse(t *testing.T) {
	t.Parallel()
	const claimPath = "/v1/jobs/0/tasks/claim"
	m := newCluster(t, 1)
	m.servePool()
	m.status.Format = sizesFormat - 1
	server, reports := m.servers[0], make(chan string)
	var next atomic.Uint64
	server.on(claimPath, func(w http.ResponseWriter, _ *http.Request) {
		server.on("/v1/batch", func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			select {
			case reports <- string(body):
			case <-t.Context().Done():
			}
			reply(w, map[string]any{"results": make([]struct{}, len(received{body: string(body)}.ops()))})
		})
		reply(w, api.Claim{Tasks: []api.Attempt{{Task: next.Add(1), Attempt: 1}}})
	})
	c := server.client(t, ample)
	go func() {
		_ = c.Work(t.Context(), WorkConfig{ID: "m"}, func(context.Context, int, api.Attempt) ([]byte, error) { return nil, nil })
	}()
	equal(t, "a time in the first report", strings.Contains(<-reports, "took_ms"), false)
	equal(t, "sizes in the first claim", strings.Contains(m.requests(claimPath)[0].body, "capacity"), false)

	m.mu.Lock()
	m.status.Format = sizesFormat
	m.mu.Unlock()
	for !strings.Contains(<-reports, "took_ms") {
		retry.Sleep(t.Context(), formatPause/20)
	}
	<-reports
	<-reports // of a task that was claimed since
	claims := m.requests(claimPath)
	equal(t, "sizes after the upgrade", strings.Contains(claims[len(claims)-1].body, "capacity"), true)
}
