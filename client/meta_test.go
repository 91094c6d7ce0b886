package client_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

func TestMeta(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	call(c.CreateJob(ctx, api.CreateJob{})).must(t)
	for _, meta := range []client.Meta{c.Meta(), c.JobMeta(0)} {
		call(meta.Get(ctx, "k")).fails(t, api.NotFound)
		first := call(meta.Create(ctx, "k", nil)).must(t)
		call(meta.Create(ctx, "k", nil)).fails(t, api.PreconditionFailed)

		changed := later(func() (api.Meta, error) { return meta.Get(ctx, "k", client.After(first), client.Wait(long)) })
		value := bytes.Repeat([]byte{0xFF}, api.MaxValueBytes)
		second := call(meta.Swap(ctx, "k", value, first)).must(t)
		changed().is(t, api.Meta{Key: "k", Value: value, Version: second})
		call(meta.Swap(ctx, "k", nil, first)).fails(t, api.PreconditionFailed)
		call(meta.Put(ctx, "k", append(value, 0))).fails(t, api.TooLarge)
		call(0, meta.DeleteVersion(ctx, "k", first)).fails(t, api.PreconditionFailed)
		call(meta.Delete(ctx, "k")).is(t, true)
		call(meta.Delete(ctx, "k")).is(t, false)

		keys := []string{"a%2Fb", "a/", "a/../b", "a//b", "a/b", "a?b"}
		for i, key := range keys {
			sum := call(meta.Add(ctx, key, int64(i))).must(t)
			call(meta.Get(ctx, key)).is(t, api.Meta{Key: key, Value: []byte{byte('0' + i)}, Version: sum.Version})
		}
		same(t, len(all(meta.List(ctx, "a/")).must(t)), 4)
		call(meta.DeletePrefix(ctx, "")).is(t, uint64(len(keys)))
	}
}

func TestCallHandler(t *testing.T) {
	t.Parallel()
	servers, c := startCluster(t)
	same(t, servers["a"].Handle("up/per", func(_ context.Context, body []byte) ([]byte, error) {
		return bytes.ToUpper(body), nil
	}), nil)
	call(c.CallHandler(t.Context(), "up/per", []byte("abc"))).is(t, []byte("ABC"))
	call(c.CallHandler(t.Context(), "other", nil)).fails(t, api.NotFound)
}
