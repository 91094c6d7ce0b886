package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A load is callers that take new tags, and fail the test at any error.
type load struct {
	t     *testing.T
	calls atomic.Int64
	stop  func()
}

func startLoad(t *testing.T, c *testcluster.Cluster, clients, callersEach int) *load {
	l := &load{t: t}
	var calling sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	for range clients {
		cl := c.Client()
		for range callersEach {
			calling.Go(func() {
				for ctx.Err() == nil {
					if _, err := cl.NewTag(context.Background()); err != nil {
						t.Error(err)
						return
					}
					l.calls.Add(1)
				}
			})
		}
	}
	l.stop = func() { cancel(); calling.Wait() }
	t.Cleanup(l.stop)
	return l
}

func (l *load) await(more int64) {
	goal := l.calls.Load() + more
	testcluster.Eventually(l.t, "more calls", func() error {
		if calls := l.calls.Load(); calls < goal {
			return fmt.Errorf("%d of %d", calls, goal)
		}
		return nil
	})
}

func TestABusyClusterHoldsNoElection(t *testing.T) {
	c := testcluster.Start(t, 3, "--snapshot-bytes", "64KiB")
	before, err := c.Leader().Status()
	must(t, err)
	l := startLoad(t, c, 16, 16)
	l.await(30_000)
	l.stop()
	if after, err := c.Leader().Status(); err != nil || after.Term != before.Term {
		t.Errorf("the term went from %d to %d, %v", before.Term, after.Term, err)
	}
}

func TestARollingRestartShowsTheClientNoError(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, "--snapshot-bytes", "64KiB")
	l := startLoad(t, c, 2, 2)
	for _, n := range append(c.Nodes, c.Leader()) {
		l.await(50)
		n.Stop()
		l.await(50)
		n.Start()
		n.WaitReady()
	}
	l.stop()
	assigns(t, c.Client(), "no call acted twice", uint32(l.calls.Load()))
	c.WaitEqual()
}

func TestAWaitEndsInAnErrorWhenTheQuorumIsLost(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	n := c.Leader()
	status := make(chan int, 1)
	go func() {
		defer close(status)
		if resp, err := http.Get(n.URL("/v1/tags/never?wait=1m")); err == nil {
			resp.Body.Close()
			status <- resp.StatusCode
		}
	}()
	testcluster.Eventually(t, "the wait to open", func() error {
		if !strings.Contains(request(t, n.HTTP, "GET /metrics", ""), "\nnsd_http_waiters 1\n") {
			return errors.New("it has not")
		}
		return nil
	})
	for _, other := range c.Others(n) {
		other.Pause()
	}
	if got := <-status; got != api.Unavailable.Status() {
		t.Errorf("it ended in the status %d", got)
	}
}
