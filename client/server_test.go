package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// A result is what a call returned.
type result[T any] struct {
	value T
	err   error
}

func call[T any](value T, err error) result[T] { return result[T]{value, err} }

func all[T any](items iter.Seq2[T, error]) (r result[[]T]) {
	for item, err := range items {
		r.value, r.err = append(r.value, item), err
	}
	return r
}

func (r result[T]) must(t testing.TB) T {
	t.Helper()
	if r.err != nil {
		t.Fatal(r.err)
	}
	return r.value
}

func (r result[T]) is(t testing.TB, want T) {
	t.Helper()
	if got := r.must(t); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func (r result[T]) fails(t testing.TB, code api.Code) {
	t.Helper()
	if !errors.Is(r.err, code) {
		t.Errorf("got %v, want %s", r.err, code)
	}
}

func newClient(t *testing.T) *client.Client {
	t.Parallel()
	c, stop := startClient()
	t.Cleanup(stop)
	return c
}

// startCluster starts three servers, and a client that is given only one.
func startCluster(t testing.TB) (map[string]*nsd.Server, *client.Client) {
	const token = "a-token-for-the-client-tests"
	peers, held := map[string]string{}, map[string]net.Listener{}
	for _, id := range []string{"a", "b", "c"} {
		held[id] = call(net.Listen("tcp", "127.0.0.1:0")).must(t)
		peers[id] = held[id].Addr().String()
	}
	servers := map[string]*nsd.Server{}
	for id, addr := range peers {
		held[id].Close()
		servers[id] = call(nsd.Start(nsd.Config{
			ID: id, DataDir: t.TempDir(), HTTP: "127.0.0.1:0", Raft: addr, Peers: peers, Token: token,
		})).must(t)
		t.Cleanup(func() { servers[id].Close() })
	}
	for _, server := range servers {
		if err := server.Ready(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	c := call(client.New(client.Config{Addrs: []string{servers["a"].HTTPAddr()}, Token: token})).must(t)
	t.Cleanup(c.Close)
	return servers, c
}

func TestAwkwardNames(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	names := []string{
		"a/b", "a%2Fb", "/a", "a/", "//", "a/../b", "...", "100%", "a?b=c&d", "#", "a b", "a+b", " ", `"error"`, `\`, "é☃",
		strings.Repeat("%", api.MaxNameBytes),
	}
	tags := call(c.AssignTags(ctx, names)).must(t)
	types := call(c.DefineTypes(ctx, names)).must(t)
	for i, name := range names {
		call(c.Tag(ctx, name)).is(t, api.FirstTag+uint32(i))
		call(c.AssignTag(ctx, name)).is(t, tags[i])
		call(c.Type(ctx, name, client.Stale())).is(t, types[i])
		job := call(c.CreateJob(ctx, api.CreateJob{Name: &name})).must(t)
		call(c.JobByName(ctx, name)).is(t, job)
	}
	call(c.Tag(ctx, "..")).fails(t, api.BadRequest)
	call(c.Tag(ctx, "absent", client.Wait(time.Millisecond))).fails(t, api.NotFound)
}

func TestManyNames(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	var names []string
	var want []api.Tag
	for i := range uint32(2500) {
		names = append(names, fmt.Sprint(i, strings.Repeat(`"`, 600)))
		want = append(want, api.Tag{Tag: api.FirstTag + i, Name: names[i]})
	}
	call(c.AssignTags(ctx, names)).must(t)
	all(c.Tags(ctx)).is(t, want)
}

func TestCellsAndNodes(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	cell := api.Cell{Site: "lab", Resource: "rack1"}
	call(c.CreateCell(ctx, "lab", "rack1")).is(t, cell)
	call(c.Cell(ctx, 0)).is(t, cell)
	all(c.Cells(ctx)).is(t, []api.Cell{cell})
	call(c.AddNodes(ctx, 0, []string{"x", "y", "x"})).is(t, []uint32{0, 1, 0})
	call(c.AddNodes(ctx, 0, nil)).is(t, []uint32{})
	call(c.Node(ctx, 0, 1)).is(t, api.Node{Node: 1, Name: "y"})
	all(c.Nodes(ctx, 0)).is(t, []api.Node{{Node: 0, Name: "x"}, {Node: 1, Name: "y"}})
	all(c.Nodes(ctx, 1)).fails(t, api.NotFound)
}

func TestJobs(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	root := call(c.CreateJob(ctx, api.CreateJob{})).must(t)
	child := call(c.CreateJob(ctx, api.CreateJob{Parent: &root.Job})).must(t)
	leaf := call(c.CreateJob(ctx, api.CreateJob{Parent: &child.Job, Name: new("leaf")})).must(t)
	call(c.Job(ctx, child.Job)).is(t, child)
	all(c.Jobs(ctx)).is(t, []api.Job{root, child, leaf})
	all(c.Children(ctx, root.Job)).is(t, []api.Job{child})
	all(c.Descendants(ctx, root.Job)).is(t, []api.Job{child, leaf})
	call(c.ReserveVpids(ctx, leaf.Job, 4)).is(t, api.VpidRange{Job: 2, Start: 0, Count: 4})
	call(c.NewName(ctx)).is(t, api.ProcessName{Job: 3})
	call(0, c.DeleteJob(ctx, child.Job, true)).fails(t, api.Conflict)
	call(0, c.DeleteJob(ctx, leaf.Job, false)).must(t)
	call(c.JobByName(ctx, "leaf")).fails(t, api.NotFound)
	all(c.Peers(ctx, leaf.Job)).fails(t, api.NotFound)
}

func TestLimits(t *testing.T) {
	c, ctx := newClient(t), t.Context()
	limits := call(c.Limits(ctx)).must(t)
	limits.MaxType = 1
	call(c.SetLimits(ctx, api.SetLimits{MaxType: &limits.MaxType})).is(t, limits)
	defined := call(c.DefineTypes(ctx, []string{"x", "y", "z", "x"}))
	defined.fails(t, api.Exhausted)
	call(defined.value, nil).is(t, []uint32{0, 1})
	all(c.Types(ctx)).is(t, []api.Type{{Type: 0, Name: "x"}, {Type: 1, Name: "y"}})
}

func TestOperatingACluster(t *testing.T) {
	t.Parallel()
	_, c := startCluster(t)
	ctx := t.Context()
	call(c.AssignTag(ctx, "in the backup")).must(t)
	call(call(c.Status(ctx)).must(t).ID, nil).is(t, "a")
	call(call(c.Health(ctx)).must(t).MayFail, nil).is(t, 1)
	call(call(c.Verify(ctx)).must(t).Equal, nil).is(t, true)
	call(c.Transfer(ctx, "b")).is(t, "b")
	call(0, c.RemoveServer(ctx, "c")).must(t)
	call(len(call(c.Health(ctx)).must(t).Servers), nil).is(t, 2)
	var backup bytes.Buffer
	call(0, c.Backup(ctx, &backup)).must(t)
	if !bytes.Contains(backup.Bytes(), []byte("in the backup")) {
		t.Error("the backup lacks the tag")
	}
}

func TestNoTagIsLostOrRepeatedWhenTheLeaderStops(t *testing.T) {
	t.Parallel()
	const callers, calls = 32, 40
	servers, c := startCluster(t)
	leader := servers[call(c.Health(t.Context())).must(t).Leader]
	tags, want := make([]uint32, callers*calls), make([]uint32, callers*calls)
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for i := caller * calls; i < (caller+1)*calls; i++ {
				if i == calls/4 {
					leader.Close()
				}
				var err error
				if tags[i], err = c.NewTag(t.Context()); err != nil {
					t.Error(err)
				}
				want[i] = api.FirstTag + uint32(i)
			}
		})
	}
	wg.Wait()
	slices.Sort(tags)
	call(tags, nil).is(t, want)
}

// BenchmarkCalls runs three servers and their callers in one process.
func BenchmarkCalls(b *testing.B) {
	_, c := startCluster(b)
	call(c.AssignTag(b.Context(), "known")).must(b)
	var names atomic.Int64
	for _, kind := range []struct {
		name string
		call func() (uint32, error)
	}{
		{"assign", func() (uint32, error) { return c.AssignTag(b.Context(), fmt.Sprint(names.Add(1))) }},
		{"assign-known", func() (uint32, error) { return c.AssignTag(b.Context(), "known") }},
		{"lookup", func() (uint32, error) { return c.Tag(b.Context(), "known") }},
	} {
		for _, callers := range []int{1, 256} {
			b.Run(fmt.Sprintf("%s/%d", kind.name, callers), func(b *testing.B) {
				var made atomic.Int64
				var wg sync.WaitGroup
				for range callers {
					wg.Go(func() {
						for made.Add(1) <= int64(b.N) {
							if _, err := kind.call(); err != nil {
								b.Error(err)
								return
							}
						}
					})
				}
				wg.Wait()
			})
		}
	}
}
