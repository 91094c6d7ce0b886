package mpi

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

const (
	// namePrefix starts the keys of published names, in the namespace's metadata.
	namePrefix = "mpi/names/"
	// maxNames is how many names one launcher may have published at a time.
	maxNames = 4096
)

// A Refusal is an error that programs expect, and handle by themselves.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The refusals of names.
const (
	ErrNameTaken    Refusal = "service already published"
	ErrNameNotFound Refusal = "service not found"
	ErrNameForeign  Refusal = "service published by another job"
)

// Published is what a name stands for: a port, or else bytes that only the ranks understand.
type Published struct {
	Port string `json:"port,omitzero"`
	Data []byte `json:"data,omitzero"`
	Once bool   `json:"once,omitzero"` // the first lookup removes it
}

// Publish lets every job of the namespace look a value up by a name.
func (r *Rank) Publish(ctx context.Context, name string, v Published) error {
	return r.explain(ctx, fmt.Sprintf("publish the MPI name %.100q", name), r.World.node.names.publish(ctx, name, v))
}

// Lookup returns [ErrNameNotFound] for a name that is missing, or else waits for it.
func (r *Rank) Lookup(ctx context.Context, name string, wait bool) (Published, error) {
	v, err := r.World.node.names.lookup(ctx, name, wait)
	return v, r.explain(ctx, fmt.Sprintf("look up the MPI name %.100q", name), err)
}

// Unpublish removes a name of the rank's own job.
func (r *Rank) Unpublish(ctx context.Context, name string) error {
	return r.explain(ctx, fmt.Sprintf("unpublish the MPI name %.100q", name), r.World.node.names.unpublish(ctx, name))
}

// names publishes names for one launcher, in one generation of its job.
//
// A key outside a job has no owner, and all of a job's machines may be lost at once.
// So a name counts only while its generation runs, and whoever finds it later
// deletes it.
type names struct {
	client     *client.Client
	job        uint32
	generation uint64

	used      atomic.Bool // set before a write, which may be applied though its caller is stopped
	published atomic.Int64
}

// A publication is the value of a name's key.
type publication struct {
	Published
	Job        uint32 `json:"job"`
	Generation uint64 `json:"generation"`
	// Nonce tells a publisher whose reply was lost that the name is its own.
	Nonce string `json:"nonce"`

	version uint64
}

func decodePublication(stored api.Meta) (p publication, valid bool) {
	err := json.Unmarshal(stored.Value, &p)
	p.version = stored.Version
	return p, err == nil && p.Nonce != ""
}

func (n *names) owns(p publication) bool { return p.Job == n.job && p.Generation == n.generation }

func (n *names) publish(ctx context.Context, name string, v Published) error {
	mine := publication{Published: v, Job: n.job, Generation: n.generation, Nonce: rand.Text()}
	value, err := json.Marshal(mine)
	switch {
	case name == "" || v.Port == "" && v.Data == nil:
		return errors.New("it needs a name and a port")
	case n.published.Load() >= maxNames:
		return fmt.Errorf("this node has published %d names, which is the limit", maxNames)
	}
	for n.used.Store(true); err == nil; {
		_, err = untilAnswered(ctx, func() (uint64, error) { return n.client.Meta().Create(ctx, namePrefix+name, value) })
		holder := mine
		if errors.Is(err, api.PreconditionFailed) {
			holder, err = n.find(ctx, name)
		}
		switch {
		case errors.Is(err, ErrNameNotFound):
			err = nil // it has gone since
		case err == nil && holder.Nonce == mine.Nonce:
			if !v.Once { // which another launcher may remove
				n.published.Add(1)
			}
			return nil
		case err == nil:
			return ErrNameTaken
		}
	}
	return err
}

func (n *names) lookup(ctx context.Context, name string, wait bool) (Published, error) {
	var opts []client.Option
	if wait {
		opts = append(opts, client.Wait(forever))
	}
	for {
		p, err := n.find(ctx, name, opts...)
		if err == nil && p.Once {
			err = deleteName(ctx, n.client, namePrefix+name, p)
		}
		if !wait || !errors.Is(err, ErrNameNotFound) {
			return p.Published, err
		}
	}
}

func (n *names) unpublish(ctx context.Context, name string) error {
	p, err := n.find(ctx, name)
	if err != nil || !n.owns(p) {
		return cmp.Or(err, error(ErrNameForeign))
	}
	n.published.Add(-1)
	return deleteName(ctx, n.client, namePrefix+name, p)
}

// find returns a name whose generation runs, or ErrNameNotFound.
func (n *names) find(ctx context.Context, name string, opts ...client.Option) (publication, error) {
	key := namePrefix + name
	stored, err := untilAnswered(ctx, func() (api.Meta, error) { return n.client.Meta().Get(ctx, key, opts...) })
	p, valid := decodePublication(stored)
	switch {
	case errors.Is(err, api.NotFound):
		return p, ErrNameNotFound
	case err == nil && !valid:
		return p, fmt.Errorf("the key %q holds something else; delete it", key)
	case err != nil || n.owns(p):
		return p, err
	}
	running, err := runs(ctx, n.client, p.Job, p.Generation)
	if running || err != nil {
		return p, err
	}
	return publication{}, cmp.Or(deleteName(ctx, n.client, key, p), error(ErrNameNotFound))
}

// runs reports whether a generation of a job still does, with all its nodes.
func runs(ctx context.Context, cl *client.Client, id uint32, generation uint64) (bool, error) {
	job, err := untilAnswered(ctx, func() (api.Job, error) { return cl.Job(ctx, id) })
	if errors.Is(err, api.NotFound) {
		return false, nil
	}
	return job.State == api.Ready && job.Generation == generation, err
}

// deleteName returns ErrNameNotFound if another has been quicker. It spares a later publication of the same name.
func deleteName(ctx context.Context, cl *client.Client, key string, p publication) error {
	missed := error(ErrNameNotFound)
	_, err := untilAnswered(ctx, func() (api.Empty, error) {
		err := cl.Meta().DeleteVersion(ctx, key, p.version)
		if errors.Is(err, api.OutcomeUnknown) {
			missed = nil // it may be this call that has deleted it
		}
		return api.Empty{}, err
	})
	if errors.Is(err, api.PreconditionFailed) {
		return missed
	}
	return err
}
