package fsm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/idempotency"
	"github.com/nsd/nsd/internal/table/record"
)

// From format 2 on, each operation is checked against its namespace's quota and the
// cluster's. New data is refused at a quota. Work that was begun may use a margin
// beyond it. From format 3 on, a running job of ranked members and an admin have a reserve
// beyond that, since a sweep's results can use up the margin. Deletes are never refused.

const (
	minMargin = 1 << 20
	// overshoot bounds what the last request to be let in can add beyond the margin.
	overshoot = 4 << 20
	// reserve is a part of the overshoot, and leaves room for the last request within it.
	reserve = 2 << 20
	// maxReplyBytes bounds the replies of one batch, which may be far larger than it.
	maxReplyBytes = 2 << 20
)

func margin(quota int64) int64 { return max(quota/8, minMargin) }

// A usage is a size and its quota. A quota of 0 is none.
type usage struct {
	used, quota int64
	namespace   string // empty for the cluster
	// isShare says that the quota is a namespace's fair share of an empty cluster, and taken
	// how much of it others have. That leaves the margin's end where it is, so that they
	// cannot keep its work from finishing.
	isShare bool
	taken   int64
}

// usages returns the cluster's usage and the namespace's.
func (t *tx) usages() [2]usage {
	own := t.Bytes()
	cluster := usage{used: t.all.BytesWith(t.Namespace, own) + t.unsaved, quota: t.quota}
	namespace := usage{used: own + t.unsaved, quota: t.QuotaBytes, namespace: t.Name}
	if namespace.quota == 0 && t.hasShares() {
		namespace.quota, namespace.isShare, namespace.taken = fairShare(cluster.quota), true, fairShare(cluster.used-namespace.used)
	}
	return [2]usage{cluster, namespace}
}

// left returns the room that is left below the quota, and below the end of its margin.
func (u usage) left() (quota, withMargin int64) {
	if u.quota == 0 {
		return math.MaxInt64 / 2, math.MaxInt64 / 2
	}
	return u.quota - u.taken - u.used, u.quota + margin(u.quota) - u.used
}

func (u usage) refusal(how string) string {
	if u.namespace == "" {
		return fmt.Sprintf("the state %s its quota of %d bytes; delete jobs or keys, or raise --quota", how, u.quota)
	}
	if u.isShare {
		return fmt.Sprintf("the namespace %q %s its share of the cluster's quota, now %d bytes; delete jobs or keys, "+
			"or ask an admin to give it a quota of its own", u.namespace, how, max(u.quota-u.taken, 0))
	}
	return fmt.Sprintf("the namespace %q %s its quota of %d bytes; delete jobs or keys, or ask an admin to raise it", u.namespace, how, u.quota)
}

// atQuota returns why new data is refused, or "" if it is not.
func (t *tx) atQuota() string {
	for _, u := range t.usages() {
		if left, _ := u.left(); left <= 0 {
			return cmp.Or(t.full, u.refusal("has reached"))
		}
	}
	return t.full
}

// marginLeft returns how much may still be added to finish what was begun.
func (t *tx) marginLeft() int64 {
	u := t.usages()
	_, cluster := u[0].left()
	_, namespace := u[1].left()
	return min(cluster, namespace)
}

// pastMargin says that nothing may be added, not even by what cannot be refused.
func (t *tx) pastMargin() bool { return t.marginLeft() <= 0 }

// checkSpace returns why an operation does not fit, or "" if it does.
func (t *tx) checkSpace(o *operation, op api.Op) string {
	reserved := t.Format() >= 3 && o.reserved(t, op)
	if t.full != "" && !reserved && o.grows(t, op) {
		return t.full
	}
	if t.Format() < 2 || o.free {
		return ""
	}
	usages, size := t.usages(), o.size(t, op)
	for _, u := range usages {
		left, withMargin := u.left()
		switch {
		case o.shared && u.namespace != "", left > size, reserved && withMargin+reserve > size:
		case left <= 0 && !reserved && o.grows(t, op):
			return u.refusal("has reached")
		case withMargin <= size && (o.finishes || o.grows(t, op)):
			return u.refusal("would be too far past")
		}
	}
	return ""
}

// isRunning reports whether a job has roles and a live member.
func (t *tx) isRunning(job uint32) bool {
	pulse, err := t.Members.Pulse(job)
	return err == nil && pulse.Alive > 0 && pulse.State != api.Open
}

func rejoins(t *tx, op api.Register) bool { return t.isRunning(op.Job) && !memberIsNew(t, op) }

// isLaunchersKey reports whether a running job may need a key to restart, finish or fail.
// Its other keys are new data, or they could use up the reserve.
func (t *tx) isLaunchersKey(job *uint32, key string, owned bool) bool {
	return job != nil && (owned || strings.HasPrefix(key, "nsd/") || strings.HasPrefix(key, "torchrun/")) && t.isRunning(*job)
}

// mayKeep reports whether to keep the key of a command that changed the state from a
// size of before. Only deletes can go on past the margin, so only their keys are ever
// dropped: when they take more than was freed, and there is no room at all.
func (t *tx) mayKeep(ops []api.Op, results []Result, before, rowBytes int64) bool {
	if t.Format() < 2 || t.Bytes()+rowBytes <= before ||
		t.marginLeft()+overshoot >= rowBytes && t.Retries.Bytes()+rowBytes <= idempotency.MaxBytes+overshoot {
		return true
	}
	for i, op := range ops {
		if o := operations[op.OpName()]; results[i].Err == nil && !o.free && !api.Dedupes(op) && !o.isEmpty(results[i].Reply) {
			return true
		}
	}
	return false
}

func onlyFrees(ops []api.Op) bool {
	return !slices.ContainsFunc(ops, func(op api.Op) bool { return !operations[op.OpName()].free })
}

// bytes estimates the size of a result that may be far larger than its request.
func (r Result) bytes() int64 {
	switch r.Reply.(type) {
	case api.Job, api.Member:
		return int64(len(record.Append(nil, r.Reply)))
	}
	return 0
}

var errLongReply = &api.Error{Code: api.TooLarge, Message: fmt.Sprintf(
	"the replies before this one take over %d MiB, so it was not applied; split the batch", maxReplyBytes>>20)}

// nameBytes is the most that a table takes for a name, apart from its text.
const nameBytes = 128

func sizeOfNames(names []string) int64 { return int64(len(names)) * nameBytes }
