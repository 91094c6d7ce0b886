package pmix

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/mpi"
	"github.com/nsd/nsd/internal/testkit/mpinode"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const (
	statusTimeout, statusUnreachable, statusNotFound = -24, -25, -46
	statusUnsupported, statusDuplicate               = -47, -53
)

// A node is a launcher, whose ranks the test plays.
type node struct {
	*mpinode.Node
	t      *testing.T
	server *Server
}

// A peer is a rank's end of its connection.
type peer struct {
	net.Conn
	mpi.Proc
	t *testing.T
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startJob(t *testing.T, cl *client.Client, count, each uint32) (nodes []node, ranks []peer) {
	for _, launcher := range mpinode.StartJob(t, cl, count, each) {
		n := node{launcher, t, must(Serve(launcher.Ctx, launcher.Node, mpi.Program{}, func(path string) { t.Cleanup(func() { os.RemoveAll(path) }) }))}
		t.Cleanup(n.server.Wait)
		for _, r := range n.World.Ranks {
			ranks = append(ranks, n.connect(mpi.Proc{World: n.World.Name, Rank: r.Number}))
		}
		nodes = append(nodes, n)
	}
	return nodes, ranks
}

func greeting(p mpi.Proc, dialect string) []byte {
	body := append(encoder("native\x00").uint32(8), make([]byte, 9)...)
	body = append(encoder(string(body)+p.World+"\x00").uint32(p.Rank), "5.0.8\x00"+dialect+"\x00\x01hash\x00"...)
	header := binary.NativeEndian.AppendUint32([]byte(strings.Repeat("\xff", 8)), uint32(len(body)))
	return append(append(header, 0, 0, 0, 0), body...)
}

func (n node) dial(first []byte) net.Conn {
	socket := must(net.Dial("tcp", n.server.listener.Addr().String()))
	n.t.Cleanup(func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(2 * testcluster.Patience))
	must(socket.Write(first))
	return socket
}

func (n node) connect(p mpi.Proc) peer {
	socket := n.dial(greeting(p, "v3"))
	must(io.ReadFull(socket, make([]byte, 8)))
	return peer{socket, p, n.t}
}

func isRefused(t *testing.T, socket net.Conn) {
	t.Helper()
	if n, err := socket.Read(make([]byte, 1)); n > 0 || os.IsTimeout(err) {
		t.Fatalf("the connection is not closed: %v", err)
	}
}

func command(number byte) encoder { return append(encoder{}.field(), number) }

func (e encoder) none() encoder { return e.field().size(0) }

func (e encoder) procs(all ...mpi.Proc) encoder {
	e = e.list(len(all))
	for _, p := range all {
		e = e.proc(p)
	}
	return e.none()
}

func (e encoder) info(key string, k kind) encoder { return e.string(key).uint32(0).kind(k) }

func commit(local, remote string) encoder {
	e := command(cmdCommit)
	for i, packed := range []string{local, remote} {
		e = append(append(e.field(), byte(1+i)).field(), 1).bytes([]byte(packed))
	}
	return e
}

func get(p mpi.Proc, key string) encoder {
	return command(cmdGet).field().string(p.World).field().uint32(p.Rank).none().field().string(key)
}

func publish(name string, once byte) encoder {
	e := command(cmdPublish).field().uint32(0).list(2).info(name, kindBytes).bytes([]byte("\xff\x00"))
	return append(e.info("pmix.persist", 30), once)
}

func named(cmd byte, name string) encoder {
	return command(cmd).field().uint32(0).field().size(1).field().string(name)
}

func awaitName(name string, seconds int) encoder {
	return append(named(cmdLookup, name).list(2).info("pmix.wait", kindBool), 1).info("pmix.timeout", kindInt).kind(9).uint32(seconds)
}

func spawn(program string, ranks int) encoder {
	e := command(cmdSpawn).none().list(1).string(program).kind(9).uint32(2).string(program).string("an argument")
	return e.uint32(1).string("A=b=c").uint32(0).kind(9).uint32(ranks).size(1).info("pmix.wdir", kindString).string("/")
}

func (p peer) send(request encoder) { must(p.Write(frame(101, request))) }

// hears returns what follows the status of the next answer.
func (p peer) hears(status int32) *decoder {
	p.t.Helper()
	tag, body, err := readMessage(p, binary.BigEndian, maxBodyBytes)
	d := &decoder{rest: body}
	if got := int32(d.field().uint(4)); err != nil || tag != 101 || got != status {
		p.t.Fatalf("rank %d: got the tag %d and the status %d, %v; want the status %d", p.Rank, tag, got, err, status)
	}
	return d
}

func (p peer) asks(request encoder, status int32) *decoder {
	p.t.Helper()
	p.send(request)
	return p.hears(status)
}

func (p peer) hearsAddress(of peer, want string) {
	p.t.Helper()
	d := &decoder{rest: p.hears(0).field().bytes()}
	if got := d.field().proc(); got != of.Proc || string(d.rest) != want {
		p.t.Fatalf("rank %d: got %.40q of %v; want %.40q of %v", p.Rank, d.rest, got, want, of.Proc)
	}
}

func (p peer) world() mpi.Proc { return mpi.Proc{World: p.World, Rank: mpi.AllRanks} }

func together(ranks []peer, request encoder) (answers []*decoder) {
	for _, p := range ranks {
		p.send(request)
	}
	for _, p := range ranks {
		answers = append(answers, p.hears(0))
	}
	return answers
}

// initialize does what MPI_Init does.
func initialize(ranks []peer, word string) {
	for _, p := range ranks {
		p.asks(commit(fmt.Sprint("near ", word, p.Rank), fmt.Sprint("far ", word, p.Rank)), 0)
	}
	together(ranks, command(cmdFence).procs(ranks[0].world()))
}

func leavesNoKeys(t *testing.T, nodes ...node) {
	t.Helper()
	for _, n := range nodes {
		n.End()
	}
	for _, n := range nodes {
		if left := append(mpinode.Keys(t, n.Session.Meta()), mpinode.Keys(t, n.Client.Meta())...); left != nil {
			t.Fatalf("the keys %s are left", left)
		}
	}
}

func TestWithCluster(t *testing.T) {
	cl := testcluster.Start(t, 1).Client()
	for name, test := range map[string]func(*testing.T, *client.Client){
		"addresses reach every rank":         testAddresses,
		"the log does not grow with ranks":   testLogEntries,
		"groups":                             testGroups,
		"two jobs connect":                   testConnect,
		"a spawned world meets another node": testSpawn,
		"a peer that ends is not waited for": testLostPeer,
		"names":                              testNames,
		"what is not served is answered":     testUnsupported,
		"bad requests fail the rank":         testBadRequests,
		"false ranks":                        testFalseRanks,
	} {
		t.Run(name, func(t *testing.T) { test(t, cl) })
	}
}

func testAddresses(t *testing.T, cl *client.Client) {
	nodes, ranks := startJob(t, cl, 2, 3)
	// With no fence first, a get waits, and holds up no other request.
	ranks[0].send(get(ranks[1].Proc, "btl"))
	ranks[2].send(get(ranks[5].Proc, "btl"))
	ranks[0].asks(get(ranks[1].Proc, "pmix.loc"), statusNotFound)
	for _, p := range []mpi.Proc{ranks[0].world(), {World: ranks[0].World, Rank: 6}, {World: "other"}} {
		ranks[0].asks(get(p, "btl"), statusNotFound)
	}
	large := strings.Repeat("\xff", 100<<10) // three are more than one value of the cluster holds
	for _, p := range append(ranks[3:], ranks[1]) {
		p.asks(commit("near", fmt.Sprint(large, p.Rank)), 0)
	}
	ranks[0].hearsAddress(ranks[1], "near")
	ranks[2].hearsAddress(ranks[5], large+"5")

	for _, program := range []string{"a", "b"} { // one after the other, as in a script
		initialize(ranks, program)
		for _, p := range ranks {
			for _, other := range ranks {
				p.send(get(other.Proc, "btl"))
				p.hearsAddress(other, fmt.Sprint(map[bool]string{true: "near ", false: "far "}[p.Rank/3 == other.Rank/3], program, other.Rank))
			}
		}
		for i, p := range ranks {
			p.asks(command(cmdFinalize), 0)
			ranks[i] = nodes[i/3].connect(p.Proc)
		}
	}
	leavesNoKeys(t, nodes...)
}

func testLogEntries(t *testing.T, cl *client.Client) {
	const each = 50
	_, ranks := startJob(t, cl, 2, each)
	before := must(cl.Status(t.Context())).AppliedIndex
	initialize(ranks, "")
	for i, p := range ranks {
		p.asks(get(ranks[(i+each)%len(ranks)].Proc, "btl"), 0)
	}
	if entries := must(cl.Status(t.Context())).AppliedIndex - before; entries >= each/2 {
		t.Fatalf("%d ranks took %d log entries", len(ranks), entries)
	}
}

func testGroups(t *testing.T, cl *client.Client) {
	nodes, ranks := startJob(t, cl, 3, 2)
	ids := map[uint64]bool{}
	for _, group := range [][]peer{{ranks[0], ranks[1]}, {ranks[1], ranks[2], ranks[5]}, {ranks[5], ranks[1], ranks[2]}, ranks} {
		var procs []mpi.Proc
		for _, p := range group {
			procs = append(procs, p.Proc)
		}
		known := len(ids)
		for _, d := range together(group, command(cmdMakeGroup).field().string("g").procs(procs...)) {
			if members := list(d, d.proc); len(members) != len(group) {
				t.Fatalf("the group %v has the members %v", procs, members)
			}
			ids[d.field().native()] = true
		}
		if len(ids) != known+1 {
			t.Fatalf("the group %v has %d new numbers", procs, len(ids)-known)
		}
	}
	ranks[0].asks(command(cmdFence).procs(ranks[1].Proc), statusNotFound) // of which it is no member
	leavesNoKeys(t, nodes...)
}

func testConnect(t *testing.T, cl *client.Client) {
	nodesA, a := startJob(t, cl, 2, 1)
	nodesB, b := startJob(t, cl, 1, 2)
	initialize(a, "a")
	initialize(b, "b")
	for _, p := range a { // the sides list the same ranks differently
		p.send(command(cmdConnect).procs(a[0].world(), b[0].world()))
	}
	answers := together(b, command(cmdConnect).procs(b[1].Proc, b[0].Proc, a[0].Proc, a[1].Proc))
	for i, p := range a {
		for other, d := range map[string]*decoder{b[0].World: p.hears(0), a[0].World: answers[i]} {
			if described := string(d.field().bytes()); !strings.Contains(described, other) || strings.Contains(described, "pmix.lpeers") {
				t.Fatalf("the job %s is described as %q", other, described)
			}
		}
		p.send(get(b[i].Proc, "btl"))
		p.hearsAddress(b[i], fmt.Sprint("far b", i))
		b[i].send(get(p.Proc, "btl"))
		b[i].hearsAddress(p, fmt.Sprint("far a", i))
	}
	together(append(a, b...), command(cmdFence).procs(a[0].world(), b[0].world()))
	leavesNoKeys(t, append(nodesA, nodesB...)...)
}

func testSpawn(t *testing.T, cl *client.Client) {
	nodes, parents := startJob(t, cl, 2, 1)
	initialize(parents, "parent")
	parents[1].asks(spawn("/missing", 1), -1)
	nodes[1].Says(t, `cannot spawn: cannot start "/missing"`)
	child := nodes[1].connect(mpi.Proc{World: parents[1].asks(spawn("true", 1), 0).field().string()})
	if got := fmt.Sprint(nodes[1].Rank(child.Proc).Program); got != "{1 [true an argument] / map[A:b=c]  []}" {
		t.Fatalf("the child runs %s", got)
	}
	initialize([]peer{child}, "child")
	together(append(parents, child), command(cmdConnect).procs(parents[0].world(), child.world()))
	for i, want := range []string{"far child0", "near child0"} {
		parents[i].send(get(child.Proc, "btl"))
		parents[i].hearsAddress(child, want)
	}
	leavesNoKeys(t, nodes...)
}

func testLostPeer(t *testing.T, cl *client.Client) {
	nodes, ranks := startJob(t, cl, 2, 2)
	nodes[1].World.Ranks[1].Exited(true)
	for _, p := range ranks[1:3] {
		p.send(command(cmdFence).procs(ranks[1].Proc, ranks[2].Proc, ranks[3].Proc))
	}
	ranks[1].hears(statusUnreachable)
	ranks[2].hears(statusUnreachable)

	// The launcher of the earlier job leads a meeting.
	earlier, a := startJob(t, cl, 1, 1)
	lost, b := startJob(t, cl, 1, 1)
	later, c := startJob(t, cl, 1, 1)
	for _, job := range [][]peer{a, b, c} {
		initialize(job, "")
	}
	for _, p := range []peer{a[0], c[0]} {
		connect := command(cmdConnect).procs(p.Proc, b[0].Proc)
		together([]peer{p, b[0]}, connect)
		p.send(connect)
	}
	must(cl.Abort(t.Context(), lost[0].World.Job, "enough"))
	a[0].hears(statusUnreachable)
	c[0].hears(statusUnreachable)
	leavesNoKeys(t, earlier[0], lost[0], later[0])
}

func testNames(t *testing.T, cl *client.Client) {
	nodesA, jobA := startJob(t, cl, 1, 1)
	nodesB, jobB := startJob(t, cl, 1, 1)
	a, b := jobA[0], jobB[0]
	b.asks(named(cmdLookup, "the ocean").none(), statusNotFound)
	b.asks(awaitName("the ocean", 1), statusTimeout)
	b.send(awaitName("the ocean", 600))
	a.asks(publish("the ocean", 1), 0)
	d := b.hears(0)
	if got := list(d, func() string { return fmt.Sprintf("%d %s %x", d.proc().Rank, d.string(), d.value().packed) }); got[0] != "0 the ocean 001b000f0000000000000002ff00" {
		t.Fatalf("the lookup got %s", got)
	}
	b.asks(named(cmdLookup, "the ocean").none(), statusNotFound) // it was to be read once

	a.asks(publish("ice", 0), 0)
	b.asks(publish("ice", 0), statusDuplicate)
	b.asks(named(cmdUnpublish, "ice").none(), statusNotFound)
	b.asks(named(cmdLookup, "ice").none(), 0)
	a.asks(named(cmdUnpublish, "ice").none(), 0)
	a.asks(named(cmdUnpublish, "ice").none(), statusNotFound)
	a.asks(publish("unread", 1), 0)
	leavesNoKeys(t, nodesA[0], nodesB[0])
}

func testUnsupported(t *testing.T, cl *client.Client) {
	_, ranks := startJob(t, cl, 1, 1)
	ranks[0].send(command(cmdStopWatching)) // which alone has no answer
	ranks[0].asks(command(200), statusUnsupported)
	ranks[0].asks(command(cmdPublish).field().uint32(0).list(1).info("name", 499), statusUnsupported)
	ranks[0].asks(command(cmdWatchEvents), 0)
}

func testBadRequests(t *testing.T, cl *client.Client) {
	for want, sent := range map[string][]byte{
		"called MPI_Abort with the code -3": frame(101, command(cmdAbort).field().uint32(-3)),
		"malformed PMIx request: it ends":   frame(101, command(cmdFence)),
		"a message is longer than":          []byte(strings.Repeat("\x7f", headerBytes)),
		"its address has 200000 bytes":      frame(101, commit("", strings.Repeat("x", 200_000))),
		"more than 1024 PMIx requests open": []byte(strings.Repeat(string(frame(101, command(cmdFence).none())), maxOpenRequests+1)),
	} {
		nodes, ranks := startJob(t, cl, 1, 2)
		must(ranks[1].Write(sent))
		if got := <-nodes[0].Said; !strings.HasPrefix(got, "rank 1: ") || !strings.Contains(got, want) {
			t.Errorf("got %q; want %q", got, want)
		}
	}
}

func testFalseRanks(t *testing.T, cl *client.Client) {
	nodes, ranks := startJob(t, cl, 2, 1)
	n := nodes[0]
	isRefused(t, n.dial([]byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")))
	n.Says(t, "note: warning: refused a PMIx connection")
	isRefused(t, n.dial(greeting(mpi.Proc{World: "another"}, "v3")))
	if len(n.Said) > 0 {
		t.Fatalf("a stranger has caused %q", <-n.Said)
	}
	isRefused(t, n.dial(greeting(ranks[0].Proc, "v3")))
	n.Says(t, "as rank 0: another process has that rank")
	isRefused(t, n.dial(greeting(ranks[1].Proc, "v3")))
	n.Says(t, "as rank 1: this node runs no such rank")
	ranks[0].asks(command(cmdFinalize), 0)
	isRefused(t, n.dial(greeting(ranks[0].Proc, "v12")))
	n.Says(t, `has chosen "native", "v12"`)
}
