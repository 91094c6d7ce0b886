package client

import (
	"context"
	"iter"
	"maps"
	"net/url"
	"reflect"
	"slices"

	"github.com/nsd/nsd/api"
)

// Watch yields the keys that start with prefix, and then each change to them in order. It
// outlasts elections and outages. If it falls too far behind, it yields only how the keys
// differ by then, so a map that is kept from it is always right in the end.
// An error is the last item: the end of ctx, say, or of the job.
func (m Meta) Watch(ctx context.Context, prefix string) iter.Seq2[api.Change, error] {
	path := "/v1/watch"
	if m.job != nil {
		path = jobPath(*m.job, "watch")
	}
	return watch{m.client, path, url.Values{"prefix": {prefix}}, func(ctx context.Context) (changeSet, error) {
		return collectChanges(m.List(ctx, prefix), func(key api.Meta) api.Change {
			return api.Change{Key: key.Key, Value: key.Value, Version: key.Version}
		})
	}}.changes(ctx)
}

// WatchMembers is [Meta.Watch] for a job's members. It yields one again when it
// registers, gets or loses a rank, or goes.
func (c *Client) WatchMembers(ctx context.Context, job uint32) iter.Seq2[api.Change, error] {
	return watch{c, jobPath(job, "watch"), url.Values{"members": {"true"}}, func(ctx context.Context) (changeSet, error) {
		return collectChanges(c.Members(ctx, job), func(m api.Member) api.Change { return api.Change{Member: &m} })
	}}.changes(ctx)
}

// A changeSet holds the last change to each name that exists.
type changeSet map[string]api.Change

func collectChanges[T any](items iter.Seq2[T, error], convert func(T) api.Change) (changeSet, error) {
	set := changeSet{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		set.apply(convert(item))
	}
	return set, nil
}

func (s changeSet) apply(change api.Change) {
	if change.Deleted {
		delete(s, change.Name())
	} else {
		s[change.Name()] = change
	}
}

// changesTo returns what turns s into now, the deletions first.
func (s changeSet) changesTo(now changeSet) (changes []api.Change) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if _, ok := now[name]; !ok {
			changes = append(changes, api.Change{Key: s[name].Key, Member: s[name].Member, Deleted: true})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if is, was := now[name], s[name]; is.Version != was.Version || !reflect.DeepEqual(is.Member, was.Member) {
			changes = append(changes, is)
		}
	}
	return changes
}

type watch struct {
	client *Client
	path   string
	query  url.Values
	list   func(context.Context) (changeSet, error)
}

func (w watch) changes(ctx context.Context) iter.Seq2[api.Change, error] {
	return func(yield func(api.Change, error) bool) {
		told := changeSet{}
		// Only the first request gives up, so that a wrong address or token is reported.
		page, err := get[api.Changes](ctx, w.client, w.path, w.query, nil)
		for err == nil {
			if page.Reset {
				var now changeSet
				if now, page.Cursor, err = w.listFrom(ctx, page.Cursor); err != nil {
					break
				}
				page.Changes = told.changesTo(now)
			}
			for _, change := range page.Changes {
				if !yield(change, nil) {
					return
				}
				change.Value = nil // its version stands for it
				told.apply(change)
			}
			page, err = w.poll(ctx, page.Cursor, Wait(longPoll))
		}
		yield(api.Change{}, err)
	}
}

func (w watch) poll(ctx context.Context, cursor string, opts ...Option) (api.Changes, error) {
	return untilAnswered(ctx, w.client, func(ctx context.Context) (api.Changes, error) {
		return get[api.Changes](ctx, w.client, w.path, w.query, append(opts, param("cursor", cursor)))
	})
}

// listFrom lists, and applies the changes since cursor. The list may hold some of
// those already, so they would take the caller back in time.
func (w watch) listFrom(ctx context.Context, cursor string) (now changeSet, next string, err error) {
	now, err = untilAnswered(ctx, w.client, w.list)
	for page := (api.Changes{More: true}); err == nil && page.More; cursor = page.Cursor {
		if page, err = w.poll(ctx, cursor); page.Reset {
			return now, cursor, nil // which is reset again
		}
		for _, change := range page.Changes {
			now.apply(change)
		}
	}
	return now, cursor, err
}
