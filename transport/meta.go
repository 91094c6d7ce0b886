package transport

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/notify"
)

// clusterWide turns the routes of a job's keys into those of the cluster's, by
// taking away the parameters that need a job. Job then stays nil.
func clusterWide(routes []route) []route {
	needsJob := func(f field) bool {
		return slices.Contains([]string{"job", "owner", "incarnation", "generation", "members"}, f.name)
	}
	for i := range routes {
		rt := &routes[i]
		rt.pattern = strings.Replace(rt.pattern, "/jobs/{job}", "", 1)
		rt.input.fields = slices.DeleteFunc(rt.input.fields, needsJob)
		rt.op = nil // in a batch, one operation serves both
	}
	return routes
}

type keyRef struct {
	Job *uint32 `json:"job" in:"path"`
	Key string  `json:"key" in:"path"`
}

// A writer is the member in whose name a job's keys are written, if any.
type writer struct {
	Owner       string `json:"owner"       in:"query"`
	Incarnation uint64 `json:"incarnation" in:"query"`
}

type keyWrite struct {
	keyRef
	writer
}

type putRequest struct {
	keyWrite
	Lease *uint64 `json:"lease" in:"query"`
}

func putMeta(c *call, req putRequest, value []byte) (err error) {
	op := api.PutMeta{Job: req.Job, Key: req.Key, Value: value, Owner: req.Owner, Incarnation: req.Incarnation}
	if req.Lease != nil { // or a 0 would leave a key that never goes
		if op.Lease = *req.Lease; op.Lease == 0 {
			return api.BadRequest.Errorf("lease is 0; give the one from the server's reply, or leave it out")
		}
	}
	if op.IfVersion, op.IfExists, err = c.ifMatch(); err != nil {
		return err
	}
	if op.IfAbsent, err = c.ifNoneMatch(); err != nil {
		return err
	}
	reply, _, err := commit[api.MetaVersion](c, op, 0)
	if err != nil {
		return err
	}
	c.setETag(reply.Version)
	return c.reply(reply)
}

type addRequest struct {
	keyWrite
	Add *int64 `json:"add" in:"query"`
}

func addMeta(c *call, req addRequest) (api.Counter, error) {
	if req.Add == nil {
		return api.Counter{}, api.BadRequest.Errorf(`the query parameter "add" is missing; give a whole number, or set the key with PUT`)
	}
	if err := c.refuseHeaders("If-Match", "If-None-Match"); err != nil {
		return api.Counter{}, err
	}
	op := api.AddMeta{Job: req.Job, Key: req.Key, Add: *req.Add, Owner: req.Owner, Incarnation: req.Incarnation}
	counter, _, err := commit[api.Counter](c, op, 0)
	if err == nil {
		c.setETag(counter.Version)
	}
	return counter, err
}

func deleteMeta(c *call, req keyWrite) (any, error) {
	version, exists, err := c.ifMatch()
	if err := cmp.Or(err, c.refuseHeaders("If-None-Match")); err != nil {
		return nil, err
	}
	return c.apply(api.DeleteMeta{
		Job: req.Job, Key: req.Key, IfVersion: version, IfExists: exists, Owner: req.Owner, Incarnation: req.Incarnation,
	})
}

type prefixRef struct {
	Job    *uint32 `json:"job"    in:"path"`
	Prefix *string `json:"prefix" in:"query"`
	writer
}

func deleteMetaPrefix(c *call, req prefixRef) (any, error) {
	if err := c.refuseHeaders("If-Match", "If-None-Match"); err != nil {
		return nil, err
	}
	return c.apply(api.DeleteMetaPrefix{Job: req.Job, Prefix: req.Prefix, Owner: req.Owner, Incarnation: req.Incarnation})
}

type prefixFilter struct {
	Job    *uint32 `json:"job"    in:"path"`
	Prefix string  `json:"prefix" in:"query"`
}

func listMeta(s *state.Namespace, f prefixFilter, from string) (iter.Seq[api.Meta], error) {
	return s.MetaList(f.Job, f.Prefix, from)
}

type keyQuery struct {
	keyRef
	After      uint64  `json:"after"      in:"query"` // 0 is the version of a key that is absent
	Generation *uint64 `json:"generation" in:"query"`
	Patience   patience
}

func getMeta(c *call, q keyQuery) error {
	err := q.Patience.check()
	if err != nil {
		return err
	}
	var meta api.Meta
	var refusal error
	look := func(s *state.Namespace) (done bool) {
		meta, done, refusal = q.get(s)
		return done
	}
	if topic := notify.Meta(q.Job, q.Key); q.Job == nil {
		err = c.await(q.Patience, look, topic)
	} else {
		err = c.awaitIn(*q.Job, q.Patience, look, topic)
	}
	if err := cmp.Or(err, refusal); err != nil {
		return err
	}
	c.setETag(meta.Version)
	return c.replyRaw(meta.Value)
}

func (q keyQuery) get(s *state.Namespace) (meta api.Meta, done bool, err error) {
	meta, err = s.MetaGet(q.Job, q.Key)
	changed := meta.Version != q.After
	if q.Generation != nil && (err != nil || !changed) {
		if err := s.Members.CheckGeneration(*q.Job, *q.Generation); err != nil {
			return meta, true, err
		}
	}
	return meta, changed, err
}

func (c *call) setETag(version uint64) {
	c.w.Header().Set("ETag", `"`+strconv.FormatUint(version, 10)+`"`)
}

// ifMatch returns the version that the key must have, or that any will do.
func (c *call) ifMatch() (version *uint64, exists bool, err error) {
	values := c.r.Header["If-Match"]
	text := strings.Join(values, ", ")
	if values == nil || text == "*" {
		return nil, values != nil, nil
	}
	n, err := strconv.ParseUint(strings.Trim(text, `"`), 10, 64)
	if err != nil {
		return nil, false, api.BadRequest.Errorf(`If-Match is %q; give one ETag, such as "7", or *`, clip(text))
	}
	return &n, false, nil
}

func (c *call) ifNoneMatch() (absent bool, err error) {
	values := c.r.Header["If-None-Match"]
	if text := strings.Join(values, ", "); values != nil && text != "*" {
		return false, api.BadRequest.Errorf("If-None-Match is %q; only * is taken, to create a key", clip(text))
	}
	return values != nil, nil
}

// refuseHeaders keeps a caller from relying on a promise that the route does not make.
func (c *call) refuseHeaders(names ...string) error {
	for _, name := range names {
		if c.r.Header[name] != nil {
			return api.BadRequest.Errorf("this request takes no %s header; leave it out", name)
		}
	}
	return nil
}
