// Package dump writes the state as text.
package dump

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/membership"
)

// dumps has the writer of each kind of dump. Scripts parse their layout, which
// is Open MPI's.
var dumps = map[string]func(*dump){
	"":        (*dump).names,
	"cells":   (*dump).cells,
	"jobs":    (*dump).jobs,
	"tags":    (*dump).tags,
	"types":   (*dump).types,
	"members": (*dump).members,
	"meta":    (*dump).meta,
	"tasks":   (*dump).tasks,
	"locks":   (*dump).locks,
}

// Check refuses a kind that [Write] does not know.
func Check(kind string) error {
	if dumps[kind] == nil {
		kinds := slices.Sorted(maps.Keys(dumps))[1:]
		return api.NotFound.Errorf("there is no dump of %q; ask for one of %s", kind, strings.Join(kinds, ", "))
	}
	return nil
}

// Write writes one kind of thing in a namespace as text or, if kind is empty, the cells, jobs,
// tags and types.
func Write(to io.Writer, s *state.Namespace, kind string) error {
	if err := Check(kind); err != nil {
		return err
	}
	d := &dump{Namespace: s, w: bufio.NewWriterSize(to, 64<<10)}
	dumps[kind](d)
	return d.w.Flush()
}

// A dump is a state that is being written as text.
type dump struct {
	*state.Namespace
	w   *bufio.Writer // keeps its first error for Flush
	num int           // of the last row under the title
}

const null = "(null)"

func (d *dump) title(of string) {
	fmt.Fprintf(d.w, "Dump of Name Service %s Tracker\n", of)
	d.num = 0
}

// row reports whether anyone still reads.
func (d *dump) row(format string, args ...any) bool {
	d.num++
	fmt.Fprintf(d.w, "Num: %d\t", d.num)
	fmt.Fprintf(d.w, format, args...)
	return d.w.WriteByte('\n') == nil
}

func (d *dump) names() {
	d.cells()
	d.jobs()
	d.tags()
	d.types()
}

func (d *dump) cells() {
	d.title("Cell")
	for c := range d.Cells.List(0) {
		if !d.row("Cell: %d\n\tSite: %s\n\tResource: %s", c.Cell, c.Site, c.Resource) {
			return
		}
	}
}

func (d *dump) jobs() {
	d.title("Jobid")
	for j := range d.Jobs.List(0) {
		if !d.row("Jobid: %d\tNext vpid: %d", j.Job, j.NextVpid) {
			return
		}
	}
}

func (d *dump) tags() {
	d.title("RML Tag")
	for t := range d.Tags.List(0) {
		if !d.row("Tag id: %d\tName: %s", t.Tag, cmp.Or(t.Name, null)) {
			return
		}
	}
}

func (d *dump) types() {
	d.title("Datatype")
	for t := range d.Types.List(0) {
		if !d.row("Datatype id: %d\tName: %s", t.Type, t.Name) {
			return
		}
	}
}

func (d *dump) members() {
	d.title("Member")
	for job := range d.Jobs.List(0) {
		members, err := d.Members.List(job.Job, membership.Filter{}, "")
		if err != nil {
			continue
		}
		for m := range members {
			if !d.row("Jobid: %d\tVpid: %d\tMember: %s\tRole: %s\tRank: %s\tHost: %s\tIncarnation: %d\tState: %s",
				m.Job, m.Vpid, m.ID, cmp.Or(m.Role, null), numberOrNull(m.Rank), m.Host, m.Incarnation, m.State) {
				return
			}
		}
	}
}

func (d *dump) meta() {
	d.title("Metadata")
	d.metaOf(nil)
	for job := range d.Jobs.List(0) {
		d.metaOf(&job.Job)
	}
}

func (d *dump) metaOf(job *uint32) {
	for m := range d.Meta.List(job, "", "") {
		if !d.row("Jobid: %s\tKey: %s\tVersion: %d\tOwner: %s\tValue: %q",
			numberOrNull(job), m.Key, m.Version, cmp.Or(m.Owner, null), m.Value) {
			return
		}
	}
}

func (d *dump) tasks() {
	d.title("Task")
	for job := range d.Jobs.List(0) {
		tasks, _ := d.Tasks.List(job.Job, "", 0) // only a state can be wrong
		for t := range tasks {
			if !d.row("Jobid: %d\tTask: %d\tName: %s\tState: %s\tAttempt: %d\tMember: %s\tPayload: %q\tResult: %q\tMessage: %q",
				job.Job, t.Task, cmp.Or(t.Name, null), t.State, t.Attempt, cmp.Or(t.Member, null), t.Payload, t.Result, t.Message) {
				return
			}
		}
	}
}

func (d *dump) locks() {
	d.title("Lease")
	for l := range d.Locks.Leases(0) {
		if !d.row("Lease: %d\tTTL ms: %d", l.ID, l.TTLMs) {
			return
		}
	}
	d.title("Lock")
	for l := range d.Locks.List("", "") {
		for _, h := range l.Holders {
			if !d.row("Lock: %s\tLimit: %d\tWaiting: %d\tLease: %d\tFencing token: %d\tValue: %q",
				l.Name, l.Limit, l.Waiting, h.Lease, h.FencingToken, h.Value) {
				return
			}
		}
	}
}

func numberOrNull(n *uint32) string {
	if n == nil {
		return null
	}
	return fmt.Sprint(*n)
}
