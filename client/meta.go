package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/nsd/nsd/api"
)

// Meta is one space of keys with values: the cluster's, or a job's. Every value
// has a version that never repeats for its key.
type Meta struct {
	client      *Client
	job         *uint32
	session     *Session // if set, a wait lasts only as long as its generation
	owner       string
	incarnation uint64
	lease       uint64
	needs       *[]api.Condition // a pointer keeps Meta comparable
}

// Meta returns the namespace's keys, which belong to no job.
func (c *Client) Meta() Meta { return Meta{client: c} }

// JobMeta returns the keys that go with a job.
func (c *Client) JobMeta(job uint32) Meta { return Meta{client: c, job: &job} }

// OwnedBy returns the same keys of a job, except that those set through Put,
// Create or Swap are deleted when that incarnation of the member is gone. From
// then on, every write through it is [api.Fenced].
func (m Meta) OwnedBy(id string, incarnation uint64) Meta {
	m.owner, m.incarnation = id, incarnation
	return m
}

// WithLease returns the same keys, except that those set through Put, Create or Swap
// are deleted when the lease ends.
func (m Meta) WithLease(lease uint64) Meta {
	m.lease = lease
	return m
}

// If returns the same keys, except that every write needs the conditions to hold, as in [Client.Batch].
func (m Meta) If(conditions ...api.Condition) Meta {
	m.needs = new(slices.Concat(m.conditions(), conditions))
	return m
}

func (m Meta) conditions() []api.Condition {
	if m.needs == nil {
		return nil
	}
	return *m.needs
}

func (m Meta) path() string {
	if m.job == nil {
		return "/v1/meta"
	}
	return jobPath(*m.job, "meta")
}

// InGeneration ends a wait for a job's key in [api.Conflict] once the generation
// is broken or over, since the member that would put the key may be gone.
func InGeneration(generation uint64) Option { return param("generation", fmt.Sprint(generation)) }

// Get returns a key's value and version, or [api.NotFound]. With [Wait] it waits
// for the key to exist or, with [After] too, to change or go. It takes [InGeneration].
func (m Meta) Get(ctx context.Context, key string, opts ...Option) (meta api.Meta, err error) {
	if err := api.CheckName("key", key); err != nil {
		return meta, err
	}
	r := newRead(m.path()+"/"+url.PathEscape(key), nil, opts)
	if m.session != nil && r.waitLeft() > 0 && !r.query.Has("generation") {
		InGeneration(m.session.Member().Generation).apply(&r)
	}
	r.decode = func(header http.Header, body []byte) error {
		version, err := strconv.ParseUint(strings.Trim(header.Get("ETag"), `"`), 10, 64)
		meta = api.Meta{Key: key, Value: body, Version: version}
		return err
	}
	for range r.rounds() {
		err = m.client.do(ctx, &r)
	}
	if err != nil {
		return api.Meta{}, err
	}
	return meta, nil
}

// List lists the keys that start with prefix, in order, with their values.
func (m Meta) List(ctx context.Context, prefix string, opts ...Option) iter.Seq2[api.Meta, error] {
	return list[api.Meta](ctx, m.client, m.path(), url.Values{"prefix": {prefix}}, opts)
}

// Put sets a key, and returns its new version.
func (m Meta) Put(ctx context.Context, key string, value []byte) (version uint64, err error) {
	return m.put(ctx, api.PutMeta{Key: key, Value: value})
}

// Create sets a key that does not exist, and is otherwise [api.PreconditionFailed].
func (m Meta) Create(ctx context.Context, key string, value []byte) (version uint64, err error) {
	return m.put(ctx, api.PutMeta{Key: key, Value: value, IfAbsent: true})
}

// Swap sets a key that has the version old, and is otherwise [api.PreconditionFailed].
func (m Meta) Swap(ctx context.Context, key string, value []byte, old uint64) (version uint64, err error) {
	return m.put(ctx, api.PutMeta{Key: key, Value: value, IfVersion: &old})
}

func (m Meta) put(ctx context.Context, op api.PutMeta) (uint64, error) {
	op.Job, op.Owner, op.Incarnation, op.Lease = m.job, m.owner, m.incarnation, m.lease
	reply, err := writeIf[api.MetaVersion](ctx, m.client, m.conditions(), op)
	return reply.Version, err
}

// Add adds n to a key that holds a decimal int64, or is absent and so counts as 0.
// Other text, or an overflow, is an [api.Conflict].
func (m Meta) Add(ctx context.Context, key string, n int64) (api.Counter, error) {
	return writeIf[api.Counter](ctx, m.client, m.conditions(), api.AddMeta{Job: m.job, Key: key, Add: n, Owner: m.owner, Incarnation: m.incarnation})
}

// Delete removes a key, and reports whether it existed.
func (m Meta) Delete(ctx context.Context, key string) (existed bool, err error) {
	reply, err := writeIf[api.Deleted](ctx, m.client, m.conditions(), m.deletion(key, nil))
	return reply.Deleted > 0, err
}

// DeleteVersion removes a key that has the version, and is otherwise
// [api.PreconditionFailed].
func (m Meta) DeleteVersion(ctx context.Context, key string, version uint64) error {
	_, err := writeIf[api.Deleted](ctx, m.client, m.conditions(), m.deletion(key, &version))
	return err
}

func (m Meta) deletion(key string, ifVersion *uint64) api.DeleteMeta {
	return api.DeleteMeta{Job: m.job, Key: key, IfVersion: ifVersion, Owner: m.owner, Incarnation: m.incarnation}
}

// DeletePrefix removes the keys that start with prefix, and returns their number.
// An empty prefix removes them all.
func (m Meta) DeletePrefix(ctx context.Context, prefix string) (deleted uint64, err error) {
	op := api.DeleteMetaPrefix{Job: m.job, Prefix: &prefix, Owner: m.owner, Incarnation: m.incarnation}
	reply, err := writeIf[api.Deleted](ctx, m.client, m.conditions(), op)
	return reply.Deleted, err
}
