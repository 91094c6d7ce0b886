package pmi1

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/mpi"
	"github.com/nsd/nsd/internal/testkit/mpinode"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A node is a launcher, whose ranks the test plays.
type node struct {
	*mpinode.Node
	ranks []*peer
}

// A peer is a rank's end of its socket.
type peer struct {
	*mpi.Rank
	conn    *Conn
	t       *testing.T
	socket  *os.File
	answers *bufio.Reader
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startJob(t *testing.T, cl *client.Client, nodes, ranks uint32) (all []*node) {
	for _, launcher := range mpinode.StartJob(t, cl, nodes, ranks) {
		n := &node{Node: launcher}
		for _, r := range n.World.Ranks {
			conn := must(Serve(n.Ctx, r, func(string) {}))
			t.Cleanup(conn.Close)
			socket := conn.Files[descriptor-3]
			n.ranks = append(n.ranks, &peer{r, conn, t, socket, bufio.NewReader(socket)})
		}
		all = append(all, n)
	}
	return all
}

func (p *peer) send(line string) {
	fmt.Fprintln(p.socket, "cmd="+strings.Replace(line, "kvsname=K", "kvsname="+p.World.Name, 1))
}

func (p *peer) hears(want string) {
	p.t.Helper()
	if got, err := p.answers.ReadString('\n'); got != "cmd="+want+"\n" {
		p.t.Fatalf("rank %d: got %.200q, %v; want %.200q", p.Number, got, err, want)
	}
}

func (p *peer) asks(line, want string) {
	p.t.Helper()
	p.send(line)
	p.hears(want)
}

func (p *peer) inits() {
	p.t.Helper()
	p.asks("init pmi_version=1 pmi_subversion=1", "response_to_init rc=0 pmi_version=1 pmi_subversion=1")
}

func (p *peer) exits() (alone bool) {
	p.conn.Close()
	return p.Exited(true)
}

func eachRank(nodes []*node, do func(*peer)) {
	for _, n := range nodes {
		for _, p := range n.ranks {
			do(p)
		}
	}
}

func barrier(nodes []*node) {
	eachRank(nodes, func(p *peer) { p.send("barrier_in") })
	eachRank(nodes, func(p *peer) { p.hears("barrier_out rc=0") })
}

// finish lets every rank exit, and returns whether each launcher finds that they ran alone.
func finish(nodes []*node) string {
	alone := make([]bool, len(nodes))
	var finishing sync.WaitGroup
	for i, n := range nodes {
		finishing.Go(func() {
			for _, p := range n.ranks {
				alone[i] = p.exits()
			}
		})
	}
	finishing.Wait()
	return fmt.Sprint(alone)
}

func TestWithCluster(t *testing.T) {
	cl := testcluster.Start(t, 1).Client()
	for name, test := range map[string]func(*testing.T, *client.Client){
		"puts reach every rank":          testExchange,
		"limits":                         testLimits,
		"an abort is read after an exit": testAbort,
		"a rank leaves others waiting":   testEarlyExit,
		"no rank speaks":                 testSilence,
		"names":                          testNames,
	} {
		t.Run(name, func(t *testing.T) { test(t, cl) })
	}
}

func testExchange(t *testing.T, cl *client.Client) {
	nodes := startJob(t, cl, 3, 2)
	eachRank(nodes, (*peer).inits)
	eachRank(nodes, func(p *peer) {
		p.asks("get_my_kvsname", "my_kvsname rc=0 kvsname="+nodes[0].World.Name)
		p.asks("get kvsname=K key=PMI_process_mapping", "get_result rc=0 value=(vector,(0,3,2))")
	})
	const many = 300 // more than one value of the cluster holds
	long := strings.Repeat("x", 1000)
	for i := range many {
		nodes[1].ranks[0].asks(fmt.Sprintf("put kvsname=K key=long%d value=%s", i, long), "put_result rc=0")
	}
	for round := range 3 {
		eachRank(nodes, func(p *peer) {
			p.asks(fmt.Sprintf("put kvsname=K key=r%d value=\xff of round %d", p.Number, round), "put_result rc=0")
		})
		barrier(nodes)
		eachRank(nodes, func(p *peer) {
			for other := range 6 {
				p.asks(fmt.Sprintf("get kvsname=K key=r%d", other), fmt.Sprintf("get_result rc=0 value=\xff of round %d", round))
			}
		})
	}
	for i := range many {
		nodes[2].ranks[1].asks(fmt.Sprintf("get kvsname=K key=long%d", i), "get_result rc=0 value="+long)
	}
	meta := nodes[0].Session.Meta()
	testcluster.Eventually(t, "the keys of earlier rounds to go", func() error {
		if got := mpinode.Keys(t, meta); fmt.Sprint(got) != "[nsd/mpi/1/3/0/0 nsd/mpi/1/3/1/0 nsd/mpi/1/3/2/0 nsd/mpi/1/layout]" {
			return fmt.Errorf("the job has the keys %s", got)
		}
		return nil
	})
	finish(nodes)
	nodes[2].End()
	if left := mpinode.Keys(t, meta); left != nil {
		t.Fatalf("the keys %s are left", left)
	}
}

func testLimits(t *testing.T, cl *client.Client) {
	p := startJob(t, cl, 1, 1)[0].ranks[0]
	p.asks("get kvsname=K key=a", "get_result rc=1 msg=key_not_found")
	p.asks("put kvsname=other key=a value=b", "put_result rc=1 msg=unknown_kvsname")
	p.asks("put kvsname=K value=b", "put_result rc=1 msg=key_empty_or_too_long")
	p.asks("put kvsname=K key=a value="+strings.Repeat("x", maxValueBytes+1), "put_result rc=1 msg=value_too_long")
	for i := range maxKeys {
		p.asks(fmt.Sprintf("put kvsname=K key=%d value=b", i), "put_result rc=0")
	}
	p.asks("put kvsname=K key=a value=b", "put_result rc=1 msg=too_many_keys")
	p.asks("put kvsname=K key=0 value=c", "put_result rc=0")
}

func testAbort(t *testing.T, cl *client.Client) {
	n := startJob(t, cl, 1, 2)[0]
	n.ranks[1].send("barrier_in\ncmd=abort exitcode=256")
	n.ranks[1].conn.Close()
	if len(n.Said) == 0 {
		t.Fatal("Close has returned before the abort was handled")
	}
	n.Says(t, "rank 1: called MPI_Abort with the code 256")
}

func testEarlyExit(t *testing.T, cl *client.Client) {
	n := startJob(t, cl, 1, 2)[0]
	n.ranks[1].exits()
	n.ranks[0].send("barrier_in")
	n.Says(t, "rank 1: exited while")

	nodes := startJob(t, cl, 2, 1)
	nodes[0].ranks[0].send("barrier_in")
	nodes[1].ranks[0].exits()
	nodes[1].Says(t, "rank 1: exited while")
}

func testSilence(t *testing.T, cl *client.Client) {
	if got := finish(startJob(t, cl, 2, 1)); got != "[true true]" {
		t.Fatalf("with no init, the launchers found %s", got)
	}
	nodes := startJob(t, cl, 2, 1)
	nodes[1].ranks[0].inits()
	if got := finish(nodes); got != "[false false]" {
		t.Fatalf("with one init, the launchers found %s", got)
	}
}

func testNames(t *testing.T, cl *client.Client) {
	const found, missing = "lookup_result rc=0 port=", "lookup_result rc=1 msg=service_not_found"
	first, second := startJob(t, cl, 1, 1)[0], startJob(t, cl, 1, 1)[0]
	a, b := first.ranks[0], second.ranks[0]
	b.asks("lookup_name service=the ocean", missing)
	a.asks("publish_name service=the ocean port=1", "publish_result rc=0")
	a.asks("publish_name service=the ocean port=1", "publish_result rc=1 msg=service_already_published")
	b.asks("publish_name service=the ocean port=2", "publish_result rc=1 msg=service_already_published")
	b.asks("unpublish_name service=the ocean", "unpublish_result rc=1 msg=service_published_by_another_job")
	b.asks("lookup_name service=the ocean", found+"1")
	a.asks("unpublish_name service=the ocean", "unpublish_result rc=0")
	a.asks("unpublish_name service=the ocean", "unpublish_result rc=1 msg=service_not_found")
	b.asks("lookup_name service=the ocean", missing)

	a.asks("publish_name service=a\tb port=1", "publish_result rc=1 msg=see_the_launchers_message")
	first.Says(t, `note: cannot publish the MPI name "a\tb"`)

	// The generation ends, and its launcher deletes nothing.
	a.asks("publish_name service=ice port=1", "publish_result rc=0")
	a.asks("publish_name service=land port=1", "publish_result rc=0")
	must(first.Session.Reform(t.Context(), nil))
	b.asks("lookup_name service=ice", missing)
	b.asks("publish_name service=land port=2", "publish_result rc=0")
	first.End()
	b.asks("lookup_name service=land", found+"2")
	second.End()
	if left := mpinode.Keys(t, cl.Meta()); left != nil {
		t.Fatalf("the keys %s are left", left)
	}
}
