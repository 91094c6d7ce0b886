package testcluster

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
)

// A Node is one `nsd serve`, running or not. Its fields may be changed while it
// is down. One goroutine at a time may start, stop or signal it.
type Node struct {
	ID     string
	Binary string // the program
	Dir    string // the data folder
	HTTP   string // host:port
	Raft   string // host:port
	Peers  string // the value of --peers, if any
	Join   string // the value of --join, if any
	Flags  []string

	cluster *Cluster
	logPath string
	process atomic.Pointer[process] // the latest, or nil before the first start
	paused  atomic.Bool
}

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// Args returns the arguments that the node starts with.
func (n *Node) Args() []string {
	args := []string{"serve", "--id", n.ID, "--data-dir", n.Dir, "--http", n.HTTP, "--raft", n.Raft}
	if n.Peers != "" {
		args = append(args, "--peers", n.Peers)
	}
	if n.Join != "" {
		args = append(args, "--join", n.Join)
	}
	return append(args, n.Flags...)
}

// Start starts the process and does not wait for it to listen.
func (n *Node) Start() {
	t := n.cluster.t
	t.Helper()
	if n.Running() {
		t.Fatalf("%s is running already", n.ID)
	}
	log, err := os.OpenFile(n.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatalf("start %s: %v", n.ID, err)
	}
	p := &process{cmd: CommandOf(n.Binary, n.Args()...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	started := make(chan error)
	go p.run(log, started)
	if err := <-started; err != nil {
		t.Fatalf("start %s: %v", n.ID, err)
	}
	n.paused.Store(false)
	n.process.Store(p)
}

func (p *process) run(log *os.File, started chan<- error) {
	// The parent-death signal follows the thread that forked, so keep that one.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.exited)
	defer log.Close()
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // the state tells all
		fmt.Fprintf(log, "--- %s: %v\n", time.Now().Format(time.StampMilli), p.cmd.ProcessState)
	}
}

// Running reports whether the process exists. A paused one does.
func (n *Node) Running() bool {
	p := n.process.Load()
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Pid returns the ID of the node's latest process.
func (n *Node) Pid() int { return n.process.Load().cmd.Process.Pid }

// Signal sends sig to the process, which must be running.
func (n *Node) Signal(sig os.Signal) {
	n.cluster.t.Helper()
	if !n.Running() {
		n.cluster.t.Fatalf("cannot signal %s (%v): it is not running", n.ID, sig)
	}
	if err := n.process.Load().cmd.Process.Signal(sig); err != nil {
		n.cluster.t.Fatalf("signal %s: %v", n.ID, err)
	}
}

// Wait waits for the process to end. It returns the exit code, which is -1
// after a fatal signal.
func (n *Node) Wait() int {
	n.cluster.t.Helper()
	p := n.process.Load()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		n.cluster.t.Fatalf("%s did not exit in %v", n.ID, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill is kill -9, and waits for the process to go. A node that is down stays so.
func (n *Node) Kill() {
	if p := n.process.Load(); p != nil {
		_ = p.cmd.Process.Kill() // fails only if it has ended
		<-p.exited
	}
}

// Stop sends SIGTERM and fails the test unless the node exits with 0.
func (n *Node) Stop() {
	n.cluster.t.Helper()
	n.Signal(syscall.SIGTERM)
	if code := n.Wait(); code != 0 {
		n.cluster.t.Fatalf("%s exited with %d after SIGTERM", n.ID, code)
	}
}

// Pause freezes the process with SIGSTOP.
func (n *Node) Pause() {
	n.cluster.t.Helper()
	n.paused.Store(true)
	n.Signal(syscall.SIGSTOP)
}

// Resume undoes [Node.Pause].
func (n *Node) Resume() {
	n.cluster.t.Helper()
	n.Signal(syscall.SIGCONT)
	n.paused.Store(false)
}

// Wipe kills the node and removes its data folder.
func (n *Node) Wipe() {
	n.cluster.t.Helper()
	n.Kill()
	if err := os.RemoveAll(n.Dir); err != nil {
		n.cluster.t.Fatalf("wipe %s: %v", n.ID, err)
	}
}

// Log returns all that the node has printed, over all its runs. A line that
// begins with "---" marks each exit.
func (n *Node) Log() string {
	log, _ := os.ReadFile(n.logPath) // a node that never ran has none
	return string(log)
}

// URL returns the address of a path such as "/v1/tags" on this node.
func (n *Node) URL(path string) string {
	if n.cluster.config.TLS != nil {
		return "https://" + n.HTTP + path
	}
	return "http://" + n.HTTP + path
}

// Read asks this node for path, once, and returns the body.
func (n *Node) Read(path string) ([]byte, error) {
	req, err := http.NewRequest(http.MethodGet, n.URL(path), nil)
	if err != nil {
		return nil, err
	}
	if token := n.cluster.config.Token; token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := n.cluster.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s on %s: %s: %s", path, n.ID, resp.Status, strings.TrimSpace(string(body)))
	}
	return body, err
}

// Get is [Node.Read], and decodes the JSON into reply unless that is nil.
func (n *Node) Get(path string, reply any) error {
	body, err := n.Read(path)
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

// Status returns the node's own view of the cluster.
func (n *Node) Status() (status api.Status, err error) {
	err = n.Get("/v1/status", &status)
	return status, err
}

// WaitReady waits until the node knows a leader and has caught up.
func (n *Node) WaitReady() {
	t := n.cluster.t
	t.Helper()
	Eventually(t, n.ID+" to be ready", func() error {
		if !n.Running() {
			t.Fatalf("%s exited before it was ready", n.ID)
		}
		return n.Get("/readyz", nil)
	})
}
