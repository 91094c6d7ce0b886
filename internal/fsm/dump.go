package fsm

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/rules/membership"
)

// dumps has the writer of each kind of dump. Scripts parse their layout, which
// is Open MPI's.
var dumps = map[string]func(*State, io.Writer) error{
	"":        (*State).dumpNames,
	"cells":   (*State).dumpCells,
	"jobs":    (*State).dumpJobs,
	"tags":    (*State).dumpTags,
	"types":   (*State).dumpTypes,
	"members": (*State).dumpMembers,
	"meta":    (*State).dumpMeta,
	"tasks":   (*State).dumpTasks,
}

// CheckDump refuses a kind that [State.Dump] does not know.
func CheckDump(kind string) error {
	if dumps[kind] == nil {
		kinds := slices.Sorted(maps.Keys(dumps))[1:]
		return api.NotFound.Errorf("there is no dump of %q; ask for one of %s", kind, strings.Join(kinds, ", "))
	}
	return nil
}

// Dump writes one kind of thing as text or, if kind is empty, the cells, jobs,
// tags and types.
func (s *State) Dump(to io.Writer, kind string) error {
	if err := CheckDump(kind); err != nil {
		return err
	}
	w := bufio.NewWriterSize(to, 64<<10)
	if err := dumps[kind](s, w); err != nil {
		return err
	}
	return w.Flush()
}

func (s *State) dumpNames(w io.Writer) error {
	return cmp.Or(s.dumpCells(w), s.dumpJobs(w), s.dumpTags(w), s.dumpTypes(w))
}

func (s *State) dumpCells(w io.Writer) error {
	return dumpRows(w, "Cell", s.Cells.List(0), func(c api.Cell) string {
		return fmt.Sprintf("Cell: %d\n\tSite: %s\n\tResource: %s", c.Cell, c.Site, c.Resource)
	})
}

func (s *State) dumpJobs(w io.Writer) error {
	return dumpRows(w, "Jobid", s.Jobs.List(0), func(j api.Job) string {
		return fmt.Sprintf("Jobid: %d\tNext vpid: %d", j.Job, j.NextVpid)
	})
}

func (s *State) dumpTags(w io.Writer) error {
	return dumpRows(w, "RML Tag", s.Tags.List(0), func(t api.Tag) string {
		return fmt.Sprintf("Tag id: %d\tName: %s", t.Tag, cmp.Or(t.Name, "(null)"))
	})
}

func (s *State) dumpTypes(w io.Writer) error {
	return dumpRows(w, "Datatype", s.Types.List(0), func(t api.Type) string {
		return fmt.Sprintf("Datatype id: %d\tName: %s", t.Type, t.Name)
	})
}

func (s *State) dumpMembers(w io.Writer) error {
	all := func(yield func(api.Member) bool) {
		for job := range s.Jobs.List(0) {
			members, err := s.Members.List(job.Job, membership.Filter{}, "")
			if err != nil {
				continue
			}
			for m := range members {
				if !yield(m) {
					return
				}
			}
		}
	}
	return dumpRows(w, "Member", all, func(m api.Member) string {
		rank := "(null)"
		if m.Rank != nil {
			rank = fmt.Sprint(*m.Rank)
		}
		return fmt.Sprintf("Jobid: %d\tVpid: %d\tMember: %s\tRole: %s\tRank: %s\tHost: %s\tIncarnation: %d\tState: %s",
			m.Job, m.Vpid, m.ID, cmp.Or(m.Role, "(null)"), rank, m.Host, m.Incarnation, m.State)
	})
}

func (s *State) dumpMeta(w io.Writer) error {
	rows := func(yield func(string) bool) {
		dumpScope := func(job *uint32, label any) bool {
			for m := range s.Meta.List(job, "", "") {
				if !yield(fmt.Sprintf("Jobid: %v\tKey: %s\tVersion: %d\tOwner: %s\tValue: %q",
					label, m.Key, m.Version, cmp.Or(m.Owner, "(null)"), m.Value)) {
					return false
				}
			}
			return true
		}
		if !dumpScope(nil, "(null)") {
			return
		}
		for job := range s.Jobs.List(0) {
			if !dumpScope(&job.Job, job.Job) {
				return
			}
		}
	}
	return dumpRows(w, "Metadata", rows, func(row string) string { return row })
}

func (s *State) dumpTasks(w io.Writer) error {
	rows := func(yield func(string) bool) {
		for job := range s.Jobs.List(0) {
			tasks, _ := s.Tasks.List(job.Job, "", 0) // only a state can be wrong
			for t := range tasks {
				if !yield(fmt.Sprintf("Jobid: %d\tTask: %d\tName: %s\tState: %s\tAttempt: %d\tMember: %s\t"+
					"Payload: %q\tResult: %q\tMessage: %q", job.Job, t.Task, cmp.Or(t.Name, "(null)"), t.State, t.Attempt,
					cmp.Or(t.Member, "(null)"), t.Payload, t.Result, t.Message)) {
					return
				}
			}
		}
	}
	return dumpRows(w, "Task", rows, func(row string) string { return row })
}

func dumpRows[T any](w io.Writer, title string, rows iter.Seq[T], format func(T) string) error {
	_, err := fmt.Fprintf(w, "Dump of Name Service %s Tracker\n", title)
	num := 0
	for row := range rows {
		if err != nil {
			break
		}
		num++
		_, err = fmt.Fprintf(w, "Num: %d\t%s\n", num, format(row))
	}
	return err
}
