package client_test

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

// expecting returns a function that checks a watch's next changes, written in short.
func expecting(t *testing.T, changes iter.Seq2[api.Change, error]) func(want string) {
	next, stop := iter.Pull2(changes)
	t.Cleanup(stop)
	return func(want string) {
		t.Helper()
		for want := range strings.FieldsSeq(want) {
			change, err, _ := next()
			got := fmt.Sprintf("%s=%s", change.Key, change.Value)
			switch {
			case err != nil:
				got = string(api.AsError(err).Code)
			case change.Deleted:
				got = "-" + change.Name()
			case change.Member != nil:
				got = fmt.Sprintf("%s:%s", change.Member.ID, change.Member.State)
			}
			same(t, got, want)
		}
	}
}

func TestAWatchOutlastsAnElectionAndAnOverflow(t *testing.T) {
	t.Parallel()
	servers, c := startCluster(t)
	ctx, keys := t.Context(), c.Meta()
	put := func(key, value string) { call(keys.Put(ctx, key, []byte(value))).must(t) }
	put("w/b", "1")
	put("w/a", "1")
	expect := expecting(t, keys.Watch(ctx, "w/"))
	expect("w/a=1 w/b=1")

	put("w/c", "1")
	servers[call(c.Status(ctx)).must(t).Leader].Close()
	put("w/c", "2")
	expect("w/c=1 w/c=2")

	put("w/c", "3")
	put("w/c", "4")
	call(keys.Delete(ctx, "w/b")).must(t)
	for range 33 {
		put("other", strings.Repeat("x", api.MaxValueBytes))
	}
	expect("-w/b w/c=4")
	put("w/a", "2")
	expect("w/a=2")
}

func TestAWatchOfMembersEndsWithItsJob(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	job := call(c.CreateJob(ctx, api.CreateJob{})).must(t).Job
	call(c.Register(ctx, api.Register{Job: job, ID: "a"})).must(t)
	expect := expecting(t, c.WatchMembers(ctx, job))
	expect("a:registered")
	call(c.Register(ctx, api.Register{Job: job, ID: "b"})).must(t)
	call(c.Unregister(ctx, api.Unregister{Job: job, ID: "a"})).must(t)
	expect("b:registered a:unregistered")
	call(c.Batch(ctx, nil, api.DeleteJob{Job: job, Force: true})).must(t)
	expect("not_found")
}

func TestNamesByNumber(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	unnamed, named := call(c.NewTag(ctx)).must(t), call(c.AssignTag(ctx, "halo")).must(t)
	call(c.TagName(ctx, named)).is(t, "halo")
	call(c.TagName(ctx, unnamed)).is(t, "")
	call(c.TagName(ctx, unnamed-1)).fails(t, api.NotFound)
	call(c.TagName(ctx, named+1)).fails(t, api.NotFound)
	call(c.TypeName(ctx, 0)).fails(t, api.NotFound)
	call(c.TypeName(ctx, call(c.DefineType(ctx, "particle")).must(t))).is(t, "particle")
}
