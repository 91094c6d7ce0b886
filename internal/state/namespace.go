package state

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/dtypes"
	"github.com/nsd/nsd/internal/state/history"
	"github.com/nsd/nsd/internal/state/idempotency"
	"github.com/nsd/nsd/internal/state/locks"
	"github.com/nsd/nsd/internal/state/membership"
	"github.com/nsd/nsd/internal/state/metadata"
	"github.com/nsd/nsd/internal/state/queue"
	"github.com/nsd/nsd/internal/table/record"
	"github.com/nsd/nsd/naming"
	"github.com/nsd/nsd/tags"
)

// A Namespace is one team's part of the state. It has tables of its own, and no
// way leads from it to another's. That is all of their isolation: a rule or a route
// is given one namespace.
type Namespace struct {
	*Cluster
	settings

	Jobs    *naming.Jobs
	Tags    *tags.Tags
	Types   *dtypes.Types
	Members *membership.Members
	Meta    *metadata.Store
	Tasks   *queue.Queues
	Retries *idempotency.Table
	History *history.History
	Locks   *locks.Table
	// JobIndex is derived from the tables above; see [Namespace.Reindex].
	JobIndex *history.Index

	// As of the last [State.Recount].
	countedBytes int64
	timers       timers

	deleted bool
}

// settings is the part of a namespace that is not a table.
type settings struct {
	Name       string `codec:"name"`
	QuotaBytes int64  `codec:"quota_bytes,omitempty"`
	MaxTag     uint32 `codec:"max_tag"`
	MaxType    uint32 `codec:"max_type"`
	JobIDs     uint32 `codec:"job_ids,omitempty"` // how many it has been given since format 3
}

func newNamespace(c *Cluster, name string) *Namespace {
	return &Namespace{
		Cluster:  c,
		settings: settings{Name: name, MaxTag: defaultLimits.MaxTag, MaxType: defaultLimits.MaxType},
		Jobs:     naming.NewJobs(),
		Tags:     tags.New(),
		Types:    dtypes.New(),
		Members:  membership.New(),
		Meta:     metadata.New(),
		Tasks:    queue.New(),
		Retries:  idempotency.New(),
		History:  history.New(),
		Locks:    locks.New(),
		JobIndex: history.NewIndex(),
	}
}

func (n *Namespace) cloneIn(c *Cluster) *Namespace {
	clone := *n
	clone.Cluster = c
	clone.Jobs, clone.Tags, clone.Types = n.Jobs.Clone(), n.Tags.Clone(), n.Types.Clone()
	clone.Members, clone.Meta, clone.Tasks, clone.Retries = n.Members.Clone(), n.Meta.Clone(), n.Tasks.Clone(), n.Retries.Clone()
	clone.History, clone.Locks, clone.JobIndex = n.History.Clone(), n.Locks.Clone(), n.JobIndex.Clone()
	return &clone
}

// A part is a set of tables with its own sections in a snapshot.
type part interface {
	Save(record.Put)
	Load(record.Next) error
	Bytes() int64
}

// parts is in the order of a snapshot's sections, which may not change.
func (n *Namespace) parts() [9]part {
	return [...]part{n.Jobs, n.Tags, n.Types, n.Retries, n.Members, n.Meta, n.Tasks, n.History, n.Locks}
}

// Bytes estimates the memory of the namespace's own tables.
func (n *Namespace) Bytes() (total int64) {
	for _, p := range n.parts() {
		total += p.Bytes()
	}
	return total + n.JobIndex.Bytes()
}

// Describe returns the namespace as callers see it.
func (n *Namespace) Describe() api.Namespace {
	return api.Namespace{Name: n.Name, QuotaBytes: n.QuotaBytes, UsedBytes: n.Bytes()}
}

// NextJob returns the ID that the next new job gets, in whichever namespace.
func (n *Namespace) NextJob() uint32 { return max(n.JobsUsed, n.Jobs.Next()) }

// CountJobs tells the other namespaces of the job IDs that this one has used.
func (n *Namespace) CountJobs() {
	if n.Format() >= 2 {
		n.JobsUsed = n.NextJob()
	}
}
