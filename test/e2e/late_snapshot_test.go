package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A snapshotProxy stands before a raft port, and holds back the first snapshot.
// Its sender sees the connection break, and its receiver sees one that is idle.
type snapshotProxy struct {
	taken atomic.Bool
	held  atomic.Pointer[heldSnapshot]
}

type heldSnapshot struct {
	message []byte
	to      net.Conn
}

func proxySnapshots(t *testing.T, from, to string) *snapshotProxy {
	l, err := net.Listen("tcp", from)
	must(t, err)
	t.Cleanup(func() { l.Close() })
	p := new(snapshotProxy)
	go func() {
		for sender, err := l.Accept(); err == nil; sender, err = l.Accept() {
			go p.relay(sender, to)
		}
	}()
	return p
}

func (p *snapshotProxy) relay(sender net.Conn, to string) {
	defer sender.Close()
	receiver, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	replying := make(chan struct{})
	go func() {
		defer close(replying)
		if _, err := io.Copy(sender, receiver); !os.IsTimeout(err) {
			sender.Close()
		}
	}()
	for buf := make([]byte, 64<<10); err == nil; {
		var n int
		n, err = sender.Read(buf)
		// Raft waits for each answer, so a request begins where a read does.
		if bytes.Contains(buf[:n], []byte("SnapshotVersion")) && !p.taken.Swap(true) {
			_ = receiver.SetReadDeadline(time.Now()) // leaves the answer to deliver
			<-replying
			p.held.Store(&heldSnapshot{readSnapshot(io.MultiReader(bytes.NewReader(buf[:n]), sender)), receiver})
			return
		}
		_, _ = receiver.Write(buf[:n]) // if this fails, so does the copy of the replies
	}
	receiver.Close()
}

// readSnapshot returns a message's type, request and data. A cut one fails in deliver.
func readSnapshot(r io.Reader) []byte {
	var message bytes.Buffer
	var request raft.InstallSnapshotRequest
	r = io.TeeReader(r, &message)
	_, _ = io.CopyN(io.Discard, r, 1)
	_ = codec.NewDecoder(r, new(codec.MsgpackHandle)).Decode(&request)
	_, _ = io.CopyN(io.Discard, r, request.Size)
	return message.Bytes()
}

// deliver reports whether the snapshot was still of the current term.
func (s *heldSnapshot) deliver(t *testing.T) bool {
	defer s.to.Close()
	must(t, s.to.SetDeadline(time.Now().Add(testcluster.Patience)))
	_, err := s.to.Write(s.message)
	var failure string
	var answer raft.InstallSnapshotResponse
	replies := codec.NewDecoder(s.to, new(codec.MsgpackHandle))
	must(t, err, replies.Decode(&failure), replies.Decode(&answer))
	if failure != "" {
		t.Fatalf("the snapshot was answered with %q", failure)
	}
	return answer.Success
}

// A server that went back to three servers of five would find a quorum of two,
// and give out the tags that the other three give too.
func TestASnapshotThatArrivesAfterItsRetrySetsNothingBack(t *testing.T) {
	t.Parallel()
	for range 5 {
		if deliverLateSnapshot(t) {
			return
		}
		t.Log("the snapshot was refused, as it is after an election, which proves nothing")
	}
	t.Error("no late snapshot was answered with a success")
}

func deliverLateSnapshot(t *testing.T) (inItsTerm bool) {
	c := testcluster.New(t, testcluster.Config{Nodes: 3, Flags: []string{"--snapshot-bytes", "8KiB"}})
	defer c.KillAll()
	behind, front := c.Nodes[2], testcluster.FreeAddr(t)
	behind.Flags = append(behind.Flags, "--advertise-raft", front)
	for _, n := range c.Nodes {
		n.Peers = strings.Replace(n.Peers, behind.Raft, front, 1)
	}
	proxy := proxySnapshots(t, front, behind.Raft)
	c.StartAll()
	c.WaitReady()
	meta := c.Client().Meta()
	put := func(value string) {
		_, err := meta.Put(t.Context(), "key", []byte(value))
		must(t, err)
	}

	behind.Stop()
	for range 400 {
		put(strings.Repeat("old", 50))
	}
	behind.Start()
	c.WaitEqual()
	late := proxy.held.Load()
	if late == nil {
		t.Fatal("it caught up without a snapshot")
	}

	for range 2 {
		joiner := c.Add()
		joiner.Join = c.Nodes[0].HTTP
		joiner.Start()
	}
	testcluster.Eventually(t, "five voters", func() error {
		status, err := behind.Status()
		if voters := slices.DeleteFunc(status.Servers, func(s api.Server) bool { return !s.Voter }); len(voters) != 5 {
			return fmt.Errorf("it lists %v, %w", voters, err)
		}
		return nil
	})
	put("new")
	before := c.WaitEqual()

	inItsTerm = late.deliver(t)
	after, err := behind.Status()
	must(t, err)
	if after.AppliedIndex < before.Index || len(after.Servers) != 5 {
		t.Fatalf("it went from index %d and 5 servers to index %d and %d", before.Index, after.AppliedIndex, len(after.Servers))
	}
	assigns(t, c.Client(), "first", 0)
	c.WaitEqual()
	return inItsTerm
}
