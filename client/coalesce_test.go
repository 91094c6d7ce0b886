package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

// busyClient returns a client with one batch in flight until release is called.
func busyClient(t *testing.T) (m *mockCluster, c *Client, release func()) {
	m = newCluster(t, 1)
	c = m.servers[0].client(t, ample)
	release = m.servers[0].hold("/v1/batch")
	assignLater(t.Context(), c, "first")
	m.await(t, "/v1/batch", 1)
	return m, c, release
}

func awaitQueued(t *testing.T, c *Client, want int) {
	t.Helper()
	eventually(t, "the calls are queued", func() bool {
		c.writes.mu.Lock()
		defer c.writes.mu.Unlock()
		queued := 0
		for _, b := range c.writes.queue {
			queued += b.callers
		}
		return queued == want
	})
}

func batchSizes(m *mockCluster) string {
	var sizes []int
	for _, r := range m.requests("/v1/batch") {
		size := 0
		for _, op := range r.ops() {
			size += max(1, len(op.Names))
		}
		sizes = append(sizes, size)
	}
	return fmt.Sprint(sizes)
}

func numbered(count int, suffix string) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%04d%s", i, suffix)
	}
	return names
}

func TestConcurrentCallsShareBatches(t *testing.T) {
	m, c, release := busyClient(t)
	calls := map[string]func() outcome{}
	for _, name := range numbered(1200, "") {
		calls[name] = assignLater(t.Context(), c, name)
	}
	refused := inBackground(func() (uint32, error) { return c.DefineType(t.Context(), "refused") })
	awaitQueued(t, c, 1201)
	release()
	wantError(t, refused().err, api.Exhausted)
	for name, call := range calls {
		got := call()
		m.mu.Lock()
		equal(t, name, got, outcome{m.tags[name], nil})
		m.mu.Unlock()
	}
	equal(t, "batches", batchSizes(m), "[1 1000 201]")
}

func TestARefusedNameDoesNotFailTheOthersOfItsPool(t *testing.T) {
	m, c, release := busyClient(t)
	kept, refused := assignLater(t.Context(), c, "kept"), assignLater(t.Context(), c, "refused")
	awaitQueued(t, c, 2)
	release()
	wantError(t, refused().err, api.Exhausted)
	equal(t, "the other call", kept(), outcome{2001, nil})
	equal(t, "names in the pool", len(m.requests("/v1/batch")[1].ops()[0].Names), 2)
}

func TestAPoolWithTooFewTagsIsNoAnswer(t *testing.T) {
	s := newCluster(t, 1).servers[0]
	s.on("/v1/batch", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"results":[{"tags":[2000]}]}`) })
	_, err := s.client(t, ample).AssignTags(t.Context(), []string{"a", "b"})
	wantError(t, err, api.OutcomeUnknown, "1 tags for 2 names")
}

func TestOnlyBatchesThatNeedAKeyHaveOne(t *testing.T) {
	m, c, release := busyClient(t)
	named := assignLater(t.Context(), c, "named")
	unnamed := inBackground(func() (uint32, error) { return c.NewTag(t.Context()) })
	awaitQueued(t, c, 2)
	release()
	_, err := c.NewTag(t.Context())
	equal(t, "errors", errors.Join(named().err, unnamed().err, err), nil)
	_, err = c.NewTag(t.Context())
	equal(t, "error", err, nil)

	sent := m.requests("/v1/batch")
	equal(t, "key of a named tag", sent[0].key, "")
	keys := map[string]bool{"": true}
	for _, r := range sent[1:] {
		equal(t, "key "+r.key+" is missing or used before", keys[r.key], false)
		keys[r.key] = true
	}
}

func TestACallCancelledInTheQueueIsNotSent(t *testing.T) {
	m, c, release := busyClient(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := assignLater(ctx, c, "cancelled")
	awaitQueued(t, c, 1)
	kept := assignLater(t.Context(), c, "kept")
	awaitQueued(t, c, 2)
	cancel()
	err := cancelled().err
	wantError(t, err, api.Unavailable, "nothing was changed")
	equal(t, "matches the context", errors.Is(err, context.Canceled), true)
	release()
	equal(t, "the other call", kept(), outcome{2001, nil})
	equal(t, "batches", batchSizes(m), "[1 1]")
}

// queuePair queues two calls that will share the second batch.
func queuePair(t *testing.T, c *Client) (cancel func(), cancelled, kept func() outcome) {
	ctx, cancel := context.WithCancel(t.Context())
	cancelled = assignLater(ctx, c, "cancelled")
	awaitQueued(t, c, 1)
	kept = assignLater(t.Context(), c, "kept")
	awaitQueued(t, c, 2)
	return cancel, cancelled, kept
}

func TestCancellingASentCallLeavesItsBatchAsItIs(t *testing.T) {
	m, c, release := busyClient(t)
	cancel, cancelled, kept := queuePair(t, c)
	m.servers[0].on("/v1/batch", refuse(api.OutcomeUnknown))
	release()
	m.await(t, "/v1/batch", 2)
	cancel()
	err := cancelled().err
	wantError(t, err, api.OutcomeUnknown)
	equal(t, "matches the context", errors.Is(err, context.Canceled), true)
	m.servers[0].on("/v1/batch", nil)
	equal(t, "the other call", kept(), outcome{2002, nil})
}

func TestARefusedBatchShedsCancelledCalls(t *testing.T) {
	m, c, release := busyClient(t)
	s := m.servers[0]
	cancel, cancelled, kept := queuePair(t, c)
	s.on("/v1/batch", inTurn(refuse(api.Unavailable), s.serve))
	resume := s.hold("/v1/status")
	release()
	m.await(t, "/v1/status", 2) // the refusal has arrived, and the retry is held up
	cancel()
	wantError(t, cancelled().err, api.Unavailable)
	resume()
	equal(t, "the other call", kept(), outcome{2001, nil})
	equal(t, "batches", batchSizes(m), "[1 2 1]")
}

func TestAnAbandonedBatchStopsRetrying(t *testing.T) {
	m := newCluster(t, 1)
	s := m.servers[0]
	s.on("/v1/batch", inTurn(hang, s.serve))
	c := s.client(t, ample)
	ctx, cancel := context.WithCancel(t.Context())
	abandoned := assignLater(ctx, c, "abandoned")
	m.await(t, "/v1/batch", 1)
	cancel()
	err := abandoned().err
	wantError(t, err, api.OutcomeUnknown)
	equal(t, "matches the context", errors.Is(err, context.Canceled), true)
	equal(t, "the next tag", mustAssign(t, c, "next"), 2000)
}

func TestAssignTagsSplitsByCountAndBytes(t *testing.T) {
	for want, names := range map[string][]string{
		"[]":              nil,
		"[1000 1000 500]": numbered(2500, ""),
		"[512 488]":       numbered(1000, strings.Repeat(`"`, 1020)), // twice as long once escaped
	} {
		m := newCluster(t, 1)
		tags, err := m.servers[0].client(t, ample).AssignTags(t.Context(), names)
		equal(t, "error", err, nil)
		equal(t, "tags", len(tags), len(names))
		for i, tag := range tags {
			equal(t, "tag", tag, api.FirstTag+uint32(i))
		}
		equal(t, "batches", batchSizes(m), want)
	}
}

func TestAssignTagsReturnsTheTagsBeforeAFailure(t *testing.T) {
	for name, code := range map[string]api.Code{"refused": api.Exhausted, "": api.BadRequest, "\xff": api.BadRequest} {
		names := slices.Insert(numbered(1500, ""), 1234, name)
		tags, err := newCluster(t, 1).servers[0].client(t, ample).AssignTags(t.Context(), names)
		wantError(t, err, code)
		equal(t, "tags", len(tags), 1234)
	}
}

func TestABodyMayFillTheLimitExactly(t *testing.T) {
	m := newCluster(t, 1)
	c := m.servers[0].client(t, ample)
	names := numbered(1045, strings.Repeat("x", 996))
	const frame = len(`{"ops":[{"op":"add_nodes","cell":0,"names":[""]}]}`)
	last := strings.Repeat("y", api.MaxBodyBytes-frame-len(names)*len(`"",`+names[0]))

	_, err := c.AddNodes(t.Context(), 0, append(names, last+"y"))
	wantError(t, err, api.TooLarge)
	_, err = c.AddNodes(t.Context(), 0, append(names, last))
	equal(t, "error", err, nil)
	equal(t, "bytes", len(m.requests("/v1/batch")[0].body), api.MaxBodyBytes)
}
