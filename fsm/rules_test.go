package fsm

import (
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/dump"
)

// A twin is a node and its model, kept in step.
type twin struct {
	node
	model *model
}

func (w twin) step(op api.Op) api.Code {
	w.t.Helper()
	before := w.View()
	got := w.do(op)
	reply, code := w.model.apply(op)
	equal(w.t, codeOf(got.Err), code)
	if job, ok := reply.(api.Job); ok { // the model leaves a job's settings to membership
		reply = w.live().DescribeJob(job)
	}
	equal(w.t, got.Reply, reply)
	if code != "" { // a refusal changes nothing
		before.Index++
		equal(w.t, w.View().Hash(), before.Hash())
	}
	w.compare()
	return code
}

func (w twin) skip(ids, types uint64) {
	w.Skip(ids, types)
	w.model.skip(ids, types)
	w.compare()
}

func (w twin) compare() {
	s, m := w.live(), w.model
	equal(w.t, s.Limits(), m.limits)
	equal(w.t, s.IDsLeft(), m.idsLeft())
	equal(w.t, slices.Collect(s.Tags.List(0)), m.tags)
	equal(w.t, slices.Collect(s.Types.List(0)), m.types)
	equal(w.t, slices.Collect(s.Cells.List(0)), m.cells)
	equal(w.t, slices.Collect(s.Jobs.List(0)), m.jobsWhere(func(api.Job) bool { return true }))
	for _, c := range m.cells {
		nodes, err := s.Cells.Nodes(c.Cell, 0)
		must(w.t, err)
		equal(w.t, slices.Collect(nodes), m.nodes[c.Cell])
	}
}

func TestRulesFollowTheModel(t *testing.T) {
	const toLastTag = uint64(api.HighestTag - api.FirstTag)
	aSkip := rapid.SampledFrom([]uint64{0, 1, 253, uint64(api.HighestID) - 2, toLastTag - 2, 1 << 32, math.MaxUint64})
	rapid.Check(t, func(t *rapid.T) {
		w := twin{newNode(t), newModel()}
		for range 2 {
			for _, op := range draw(t, rapid.SliceOfN(anOpOf(nameOps), 30, 60)) {
				_ = w.step(op) // the model says which code is right
			}
			w.skip(draw(t, aSkip), draw(t, aSkip))
		}
	})
}

func TestEachSpaceEndsAtItsHighestID(t *testing.T) {
	const highest = uint64(api.HighestID)
	for space, c := range map[string]struct {
		skip uint64 // to the last ID
		op   func(name string) api.Op
	}{
		"tag":  {uint64(api.HighestTag - api.FirstTag), tagOf},
		"type": {highest, func(name string) api.Op { return api.DefineType{Name: name} }},
		"cell": {highest - 1, func(name string) api.Op { return api.CreateCell{Site: name, Resource: name} }},
		"node": {highest, func(name string) api.Op { return api.AddNodes{Names: []string{name, name}} }},
		"job":  {highest - 1, func(name string) api.Op { return api.CreateJob{Name: &name} }},
		"vpid": {highest, func(string) api.Op { return api.ReserveVpids{Count: 1} }},
	} {
		t.Run(space, func(t *testing.T) {
			w := twin{newNode(t), newModel()}
			equal(t, w.step(api.SetLimits{MaxType: new(api.HighestID)}), "")
			equal(t, w.step(api.CreateCell{Site: "lab", Resource: "rack1"}), "")
			equal(t, w.step(api.CreateJob{}), "")
			w.skip(c.skip, c.skip)
			equal(t, w.step(c.op("last")), "")
			equal(t, w.step(c.op("one more")), api.Exhausted)
			w.skip(math.MaxUint64, math.MaxUint64)
			equal(t, w.step(c.op("one more")), api.Exhausted)
			if space != "vpid" { // which have no names
				equal(t, w.step(c.op("last")), "")
			}
		})
	}
}

func TestLimitsGoDownAndUp(t *testing.T) {
	w := twin{newNode(t), newModel()}
	equal(t, w.step(api.CreateCell{Site: "lab", Resource: "rack1"}), "")
	equal(t, w.step(api.AddNodes{Names: []string{"a", "b"}}), "")
	equal(t, w.step(api.SetLimits{MaxJob: new(uint32(9)), MaxNode: new(uint32(0))}), api.Conflict)
	equal(t, w.step(api.SetLimits{MaxNode: new(uint32(1))}), "")
	equal(t, w.step(api.SetLimits{MaxNode: new(uint32(2))}), "")
	equal(t, w.step(api.AddNodes{Names: []string{"a", "c", "d"}}), api.Exhausted)
	equal(t, w.step(api.AddNodes{Names: []string{"a", "d", "d"}}), "")

	w.skip(1000, 1000) // past max_node, which may still rise to below the counter
	equal(t, w.step(api.SetLimits{MaxNode: new(uint32(5))}), "")
	equal(t, w.step(api.AddNodes{Names: []string{"b"}}), "")
}

func TestDumpReportsAFailedWrite(t *testing.T) {
	r, w := io.Pipe()
	must(t, r.Close())
	for _, kind := range dumpKinds {
		equal(t, dump.Write(w, busyNode(t).live(), kind), io.ErrClosedPipe)
	}
}

func TestDumpHasOpenMPIsLayout(t *testing.T) {
	var text strings.Builder
	must(t, dump.Write(&text, busyNode(t).live(), ""))
	equal(t, strings.ReplaceAll(text.String(), "\t", "→"), `Dump of Name Service Cell Tracker
Num: 1→Cell: 0
→Site: lab
→Resource: rack1
Dump of Name Service Jobid Tracker
Num: 1→Jobid: 0→Next vpid: 16
Num: 2→Jobid: 1→Next vpid: 0
Dump of Name Service RML Tag Tracker
Num: 1→Tag id: 2000→Name: checkpoint
Num: 2→Tag id: 2001→Name: (null)
Dump of Name Service Datatype Tracker
Num: 1→Datatype id: 0→Name: particle
`)
	equal(t, codeOf(api.AsError(dump.Write(&text, state.New().Default(), "tag"))), api.NotFound)
}
