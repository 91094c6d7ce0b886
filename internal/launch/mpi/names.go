package mpi

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"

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

const (
	errNameTaken    reason = "service_already_published"
	errNameNotFound reason = "service_not_found"
	errNameForeign  reason = "service_published_by_another_job"
)

// Names publishes names for one launcher, in one generation of its job.
//
// A key outside a job has no owner, and all of a job's machines may be lost at once.
// So a name counts only while its generation runs, and whoever finds it later
// deletes it.
type Names struct {
	client     *client.Client
	job        uint32
	generation uint64

	mu        sync.Mutex
	published map[string]bool // the services that this launcher may have stored
}

// NewNames returns the names as a ranked member sees them.
func NewNames(cl *client.Client, m api.Member) *Names {
	return &Names{client: cl, job: m.Job, generation: m.Generation, published: map[string]bool{}}
}

// A publication is the value of a name's key.
type publication struct {
	Port       string `json:"port"`
	Job        uint32 `json:"job"`
	Generation uint64 `json:"generation"`
	// Nonce tells a publisher whose reply was lost that the name is its own.
	Nonce string `json:"nonce"`

	version uint64
}

func (n *Names) owns(p publication) bool { return p.Job == n.job && p.Generation == n.generation }

func (n *Names) publish(ctx context.Context, service, port string) error {
	mine := publication{Port: port, Job: n.job, Generation: n.generation, Nonce: rand.Text()}
	value, err := json.Marshal(mine)
	if err == nil && (service == "" || port == "" || len(port) > maxValueBytes) {
		err = fmt.Errorf("it needs a name, and a port of 1 to %d bytes", maxValueBytes)
	}
	if err == nil {
		err = n.remember(service)
	}
	for err == nil {
		_, err = untilAnswered(ctx, func() (uint64, error) { return n.client.Meta().Create(ctx, namePrefix+service, value) })
		if !errors.Is(err, api.PreconditionFailed) {
			break
		}
		var holder publication
		switch holder, err = n.find(ctx, service); {
		case errors.Is(err, errNameNotFound):
			err = nil // it has gone since
		case err == nil && holder.Nonce == mine.Nonce:
			return nil
		case err == nil:
			err = errNameTaken
		}
	}
	return describe("publish", service, err)
}

// remember comes before the write, which may be applied though its caller is stopped.
func (n *Names) remember(service string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.published) >= maxNames && !n.published[service] {
		return fmt.Errorf("this node has published %d names, which is the limit", maxNames)
	}
	n.published[service] = true
	return nil
}

func (n *Names) lookup(ctx context.Context, service string) (port string, err error) {
	p, err := n.find(ctx, service)
	return p.Port, describe("look up", service, err)
}

func (n *Names) unpublish(ctx context.Context, service string) error {
	p, err := n.find(ctx, service)
	if err == nil && !n.owns(p) {
		err = errNameForeign
	}
	if err == nil {
		n.mu.Lock()
		delete(n.published, service)
		n.mu.Unlock()
		err = n.delete(ctx, service, p)
	}
	return describe("unpublish", service, err)
}

// find returns a name whose generation runs, or errNameNotFound.
func (n *Names) find(ctx context.Context, service string) (publication, error) {
	p, err := n.read(ctx, service)
	if err != nil || n.owns(p) {
		return p, err
	}
	job, err := untilAnswered(ctx, func() (api.Job, error) { return n.client.Job(ctx, p.Job) })
	switch {
	case err == nil && job.State == api.Ready && job.Generation == p.Generation:
		return p, nil
	case err == nil || errors.Is(err, api.NotFound):
		err = n.delete(ctx, service, p)
	}
	return publication{}, cmp.Or(err, error(errNameNotFound))
}

func (n *Names) read(ctx context.Context, service string) (p publication, err error) {
	stored, err := untilAnswered(ctx, func() (api.Meta, error) { return n.client.Meta().Get(ctx, namePrefix+service) })
	if errors.Is(err, api.NotFound) {
		return p, errNameNotFound
	} else if err != nil {
		return p, err
	}
	if json.Unmarshal(stored.Value, &p) != nil || p.Port == "" || strings.Contains(p.Port, "\n") {
		return p, fmt.Errorf("the key %q holds something else; delete it", namePrefix+service)
	}
	p.version = stored.Version
	return p, nil
}

// delete spares a later publication of the same name.
func (n *Names) delete(ctx context.Context, service string, p publication) error {
	_, err := untilAnswered(ctx, func() (api.Empty, error) {
		return api.Empty{}, n.client.Meta().DeleteVersion(ctx, namePrefix+service, p.version)
	})
	if errors.Is(err, api.PreconditionFailed) {
		return nil
	}
	return err
}

// Close deletes the names that this launcher has published, as far as ctx allows.
func (n *Names) Close(ctx context.Context) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for service := range n.published {
		if p, err := n.read(ctx, service); err == nil && n.owns(p) {
			_ = n.delete(ctx, service, p)
		}
	}
}

// DeleteNames deletes what any launcher of a job has published, in generations up to last.
func DeleteNames(ctx context.Context, cl *client.Client, job uint32, last uint64) error {
	for stored, err := range cl.Meta().List(ctx, namePrefix) {
		if err != nil {
			return err
		}
		var p publication
		if json.Unmarshal(stored.Value, &p) != nil || p.Port == "" || p.Job != job || p.Generation > last {
			continue
		}
		// Every launcher does this at once, and a read spares the log what another has done.
		if _, err = cl.Meta().Get(ctx, stored.Key); err == nil {
			err = cl.Meta().DeleteVersion(ctx, stored.Key, stored.Version)
		}
		if err != nil && !errors.Is(err, api.NotFound) && !errors.Is(err, api.PreconditionFailed) {
			return err
		}
	}
	return nil
}

func describe(verb, service string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s the MPI name %.100q: %w", verb, service, err)
}
