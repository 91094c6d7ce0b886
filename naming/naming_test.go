package naming_test

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/proptest"
	"github.com/nsd/nsd/naming"
)

func TestMain(m *testing.M) { proptest.Main(m) }

func Example() {
	const limit = api.HighestID
	cells, jobs := naming.NewCells(), naming.NewJobs()
	cell, _, _ := cells.Create("lab", "rack1", limit)
	fmt.Println(cells.AddNodes(cell, []string{"n1", "n2", "n1"}, limit))

	job, _ := jobs.Create(api.CreateJob{Name: new("train"), Cell: &cell}, cells, limit)
	fmt.Println(jobs.Reserve(job.Job, 2, limit))
	peers, _ := jobs.Peers(job.Job, 0)
	fmt.Println(slices.Collect(peers))
	// Output:
	// [0 1 0] true <nil>
	// 0 <nil>
	// [{0.0.0} {0.0.1}]
}

// The model of all the rules together, with their limits, is in package fsm.

// A family maps each job to its ancestors, nearest first.
type family map[uint32][]uint32

func (f family) where(match func(ancestors []uint32) bool) []uint32 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(id uint32) bool { return !match(f[id]) })
}

func (f family) children(id uint32) []uint32 {
	return f.where(func(ancestors []uint32) bool { return slices.Index(ancestors, id) == 0 })
}

func (f family) descendants(id uint32) []uint32 {
	return f.where(func(ancestors []uint32) bool { return slices.Contains(ancestors, id) })
}

// paged reads the jobs below top two at a time.
func paged(t *rapid.T, list func(top, from uint32) (iter.Seq[api.Job], error), top uint32) (ids []uint32) {
	for from, more := uint32(0), true; more; {
		jobs, err := list(top, from)
		if err != nil {
			t.Fatal(err)
		}
		more = false
		start := len(ids)
		for j := range jobs {
			if from, more = j.Job, len(ids) == start+2; more {
				break
			}
			ids = append(ids, j.Job)
		}
	}
	return ids
}

func grow(t *rapid.T, jobs *naming.Jobs, model family) {
	var op api.CreateJob
	var ancestors []uint32
	if ids := slices.Sorted(maps.Keys(model)); len(ids) > 0 && rapid.IntRange(0, 5).Draw(t, "kind") < 5 {
		slices.Reverse(ids) // rapid favours the first, and young parents make deep trees
		op.Parent = new(rapid.SampledFrom(ids).Draw(t, "parent"))
		ancestors = append([]uint32{*op.Parent}, model[*op.Parent]...)
	}
	j, err := jobs.Create(op, naming.NewCells(), api.HighestID)
	if line := append([]uint32{j.Job}, ancestors...); err != nil || j.Root != line[len(line)-1] {
		t.Fatalf("got %+v, %v below %v", j, err, ancestors)
	}
	model[j.Job] = ancestors
}

func prune(t *rapid.T, jobs *naming.Jobs, model family) {
	id := rapid.Uint32Range(0, 30).Draw(t, "deleted")
	var want error
	switch _, exists := model[id]; {
	case !exists:
		want = api.NotFound
	case len(model.children(id)) > 0:
		want = api.Conflict
	default:
		delete(model, id)
	}
	if err := jobs.Delete(id); !errors.Is(err, want) {
		t.Fatalf("Delete(%d) = %v, want %v", id, err, want)
	}
}

func TestFamiliesFollowTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		jobs, model := naming.NewJobs(), family{}
		for range 30 {
			grow(t, jobs, model)
			prune(t, jobs, model)
		}
		for id := range model {
			if got, want := paged(t, jobs.Children, id), model.children(id); !slices.Equal(got, want) {
				t.Fatalf("children of %d: got %v, want %v", id, got, want)
			}
			if got, want := paged(t, jobs.Descendants, id), model.descendants(id); !slices.Equal(got, want) {
				t.Fatalf("descendants of %d: got %v, want %v", id, got, want)
			}
		}
	})
}

func errOf[T any](_ T, err error) error { return err }

func TestWhatIsMissingIsNotFound(t *testing.T) {
	cells, jobs := naming.NewCells(), naming.NewJobs()
	if _, _, err := cells.Create("lab", "rack1", 0); err != nil {
		t.Fatal(err)
	}
	for i, err := range []error{
		errOf(cells.Get(1)), errOf(cells.Node(0, 0)), errOf(cells.Node(1, 0)), errOf(cells.Nodes(1, 0)),
		errOf(jobs.Get(0)), errOf(jobs.Peers(0, 0)), errOf(jobs.Children(0, 0)), errOf(jobs.Descendants(math.MaxUint32, 0)),
	} {
		if !errors.Is(err, api.NotFound) {
			t.Errorf("read %d: got %v", i, err)
		}
	}
}

func TestNameMovesToTheNewerJob(t *testing.T) {
	jobs, op := naming.NewJobs(), api.CreateJob{Name: new("train")}
	if err := errors.Join(errOf(jobs.Create(op, nil, 1)), errOf(jobs.Create(op, nil, 1)), jobs.Delete(0)); err != nil {
		t.Fatal(err)
	}
	if j, ok := jobs.Named("train"); !ok || j.Job != 1 {
		t.Fatalf("got %+v, %v", j, ok)
	}
}

func TestAJobSharesNoParentWithItsCaller(t *testing.T) {
	jobs, parent := naming.NewJobs(), uint32(0)
	_, rootErr := jobs.NewProcess(1)
	child, err := jobs.Create(api.CreateJob{Parent: &parent}, nil, 1)
	if err := errors.Join(rootErr, err); err != nil {
		t.Fatal(err)
	}
	parent, *child.Parent = 7, 8
	if stored, _ := jobs.Get(child.Job); *stored.Parent != 0 {
		t.Fatalf("the parent became %d", *stored.Parent)
	}
}

func TestPeersReachTheLastVpid(t *testing.T) {
	jobs := naming.NewJobs()
	err := errors.Join(errOf(jobs.NewProcess(0)), errOf(jobs.Reserve(0, api.HighestID, api.HighestID)))
	peers, listErr := jobs.Peers(0, api.HighestID)
	if err := errors.Join(err, listErr); err != nil {
		t.Fatal(err)
	}
	if got := slices.Collect(peers); len(got) != 1 || got[0].Name.String() != "0.0.2147483646" {
		t.Fatalf("got %v", got)
	}
}
