package e2e

import (
	"bufio"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// limitFiles is ulimit -n for a running process.
func limitFiles(t *testing.T, pid int, files uint64) {
	t.Helper()
	var limit unix.Rlimit
	must(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit))
	limit.Cur = files
	must(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &limit, nil))
}

// statusOf makes one request on a new connection.
func statusOf(ctx context.Context, addr, path string) (int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, nil)
	if err != nil {
		return 0, err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}

func wantStatus(t *testing.T, addr string, want int, paths ...string) {
	t.Helper()
	for _, path := range paths {
		ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second) // before silent connections time out
		got, err := statusOf(ctx, addr, path)
		if cancel(); got != want {
			t.Fatalf("GET %s on %s: got %d, %v; want %d", path, addr, got, err, want)
		}
	}
}

var healthPaths = []string{"/livez", "/readyz", "/metrics"}

// openWaits opens 300 waits for the tag "late" on each server, and returns once
// most are refused. The function that it returns counts those that got the tag.
func openWaits(t *testing.T, addrs ...string) (served func() int64) {
	t.Helper()
	const each = 300
	var waits sync.WaitGroup
	var ok, refused atomic.Int64
	// One at a time: 900 goroutines may connect long before they get to ask.
	for i := range each * len(addrs) {
		conn := say(t, addrs[i%len(addrs)], "GET /v1/tags/late?wait=50s HTTP/1.1\r\nHost: localhost\r\n\r\n")
		waits.Go(func() {
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				return
			}
			defer resp.Body.Close()
			switch resp.StatusCode {
			case http.StatusOK:
				ok.Add(1)
			case http.StatusTooManyRequests:
				refused.Add(1)
			}
		})
	}
	testcluster.Eventually(t, "waits to be refused", func() error {
		if n := refused.Load(); n < int64(each*len(addrs)*2/3) {
			return fmt.Errorf("only %d are", n)
		}
		return nil
	})
	return func() int64 {
		waits.Wait()
		t.Log(ok.Load(), "waits were served, and", refused.Load(), "refused")
		return ok.Load()
	}
}

// say opens a connection that says this and no more.
func say(t *testing.T, addr, text string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, text)
	must(t, err)
	return conn
}

// hold opens more such connections than a server has descriptors.
func hold(t *testing.T, addr, text string) {
	t.Helper()
	for range 300 {
		say(t, addr, text)
	}
}

func fill(t *testing.T, c *client.Client, values int) {
	t.Helper()
	for i := range values {
		_, err := c.Meta().Put(t.Context(), fmt.Sprint("key", i), make([]byte, 64<<10))
		must(t, err)
	}
}

func TestWaitsLeaveDescriptorsForEverythingElse(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, "--snapshot-bytes", "512KiB")
	for _, n := range c.Nodes {
		limitFiles(t, n.Pid(), 256)
	}
	served := openWaits(t, c.Addrs()...)
	cl := c.Client()
	fill(t, cl, 16)
	for _, n := range c.Nodes {
		wantStatus(t, n.HTTP, http.StatusOK, healthPaths...)
		snapshotOf(t, n.Dir)
		if !strings.Contains(n.Log(), "ulimit -n") {
			t.Errorf("%s does not say which limit to raise", n.ID)
		}
	}
	assigns(t, cl, "late", 0)
	if served() == 0 {
		t.Error("no wait was served")
	}
}

func TestIdleConnectionsMakeWayForClientsAndPeers(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 2)
	leader := c.Leader()
	limitFiles(t, leader.Pid(), 256)
	for _, text := range []string{"", "GET /li", "GET /livez HTTP/1.1\r\nHost: localhost\r\n\r\n"} {
		hold(t, leader.HTTP, text)
		wantStatus(t, leader.HTTP, http.StatusOK, append(healthPaths, "/v1/tags")...)
	}
	other := c.Others(leader)[0]
	other.Kill()
	hold(t, leader.Raft, "")
	other.Start()
	c.WaitReady()
	assigns(t, c.Client(), "after", 0)
	if strings.Contains(leader.Log(), "too many open files") {
		t.Error("the leader ran out of descriptors")
	}
}

func TestPastTheLimitOnlyHealthChecksAreServed(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1)
	n := c.Nodes[0]
	limitFiles(t, n.Pid(), 256)
	t.Run("while slow requests hold every connection", func(t *testing.T) {
		hold(t, n.HTTP, "POST /v1/tags HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
		wantStatus(t, n.HTTP, http.StatusOK, healthPaths...)
		wantStatus(t, n.HTTP, http.StatusTooManyRequests, "/v1/tags")
		page, err := n.Read("/metrics")
		must(t, err)
		if want := `nsd_http_requests_total{code="overloaded",route="GET /v1/tags"} 1` + "\n"; !strings.Contains(string(page), want) {
			t.Errorf("the metrics lack %s", want)
		}
		hasty, err := client.New(client.Config{Addrs: c.Addrs(), Patience: 1500 * time.Millisecond})
		must(t, err)
		defer hasty.Close()
		if _, err := hasty.AssignTag(t.Context(), "refused"); !errors.Is(err, api.Overloaded) {
			t.Errorf("the client got %v; want overloaded", err)
		}
	})
	assigns(t, c.Client(), "after", 0)
}

func TestTheServersOfOneProcessShareItsDescriptors(t *testing.T) {
	t.Parallel()
	port := freePorts(t, 6)
	var addrs []string
	for i := range 3 {
		addrs = append(addrs, fmt.Sprint("127.0.0.1:", port+2*i))
	}
	reader, writer, err := os.Pipe()
	must(t, err, reader.Close()) // and its greeting meets a broken pipe
	dev := background(t, testcluster.Command(t, "dev", "--data-dir", t.TempDir(), "--port", fmt.Sprint(port)), writer)
	waitReady(t, addrs...)
	limitFiles(t, dev.Process.Pid, 256)
	served := openWaits(t, addrs...)
	for _, addr := range addrs {
		wantStatus(t, addr, http.StatusOK, healthPaths...)
	}
	if reply := request(t, addrs[0], "POST /v1/tags", `{"name":"late"}`); served() == 0 {
		t.Errorf("no wait was served, and the write got %s", reply)
	}
	must(t, dev.Process.Signal(syscall.SIGTERM), dev.Wait())
}

// freePorts returns the first of n free ports in a row on 127.0.0.1.
func freePorts(t *testing.T, n int) int {
	t.Helper()
	for port, free := 21000+os.Getpid()%1000*8, 0; port < 32000; port++ {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			free = 0
			continue
		}
		l.Close()
		if free++; free == n {
			return port - n + 1
		}
	}
	t.Fatal("no ports are free")
	return 0
}

func TestASnapshotIsTriedAgainWhenDescriptorsReturn(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1, "--snapshot-bytes", "256KiB")
	n, cl := c.Nodes[0], c.Client()
	assigns(t, cl, "before", 0) // on a connection that stays
	limitFiles(t, n.Pid(), 3)
	fill(t, cl, 5)
	testcluster.Eventually(t, "a warning", func() error {
		if !n.Running() {
			t.Fatal("the server stopped")
		}
		if !strings.Contains(n.Log(), "out of file descriptors") {
			return errors.New("there is none")
		}
		return nil
	})
	limitFiles(t, n.Pid(), 256)
	fill(t, cl, 1)
	_, err := os.Stat(filepath.Join(snapshotOf(t, n.Dir), "state.bin"))
	must(t, err)
	n.Stop()
	n.Start()
	assigns(t, cl, "after", 1)
}

// background starts cmd with its log going to log, which it closes.
func background(t *testing.T, cmd *exec.Cmd, log *os.File) *exec.Cmd {
	t.Helper()
	cmd.Stderr = log
	must(t, cmd.Start(), log.Close())
	deadline := time.AfterFunc(testcluster.Patience, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() { deadline.Stop(); _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd
}

func waitReady(t *testing.T, addrs ...string) {
	t.Helper()
	for _, addr := range addrs {
		testcluster.Eventually(t, addr+" to be ready", func() error {
			if status, err := statusOf(t.Context(), addr, "/readyz"); status != http.StatusOK {
				return errors.Join(err, fmt.Errorf("status %d", status))
			}
			return nil
		})
	}
}

func fullPipe(t *testing.T) *os.File {
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { reader.Close() })
	size, err := unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0)
	must(t, err)
	_, err = writer.Write(make([]byte, size))
	must(t, err)
	return writer
}

func TestAServerOutlivesItsLog(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *os.File{
		"a pipe that is never read": fullPipe,
		"a pipe with no reader": func(t *testing.T) *os.File {
			reader, writer, err := os.Pipe()
			must(t, err, reader.Close())
			return writer
		},
		"a closed terminal": func(t *testing.T) *os.File {
			master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
			must(t, err)
			defer master.Close()
			number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
			must(t, err, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
			terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|syscall.O_NOCTTY, 0)
			must(t, err)
			return terminal
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.New(t, testcluster.Config{Nodes: 1, Flags: []string{"--log-level", "debug"}})
			server := background(t, testcluster.Command(t, c.Nodes[0].Args()...), open(t))
			waitReady(t, c.Addrs()...)
			must(t, server.Process.Signal(syscall.SIGHUP))
			assigns(t, c.Client(), "served", 0)
			must(t, server.Process.Signal(syscall.SIGTERM), server.Wait())
		})
	}
}

func TestAServerThatFailsExitsThoughItsLogIsNotRead(t *testing.T) {
	t.Parallel()
	server := background(t, testcluster.Command(t, "serve", "--data-dir", os.DevNull, "--http", testcluster.FreeAddr(t), "--raft", testcluster.FreeAddr(t)), fullPipe(t))
	if err := server.Wait(); server.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %v", err)
	}
}

func TestAServerFitsItselfToItsAddressSpace(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Config{Nodes: 1})
	cmd := testcluster.Command(t, c.Nodes[0].Args()...)
	if info, err := buildinfo.ReadFile(cmd.Path); err != nil || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector needs terabytes of address space")
	}
	// With cgo, glibc would reserve 64 MiB for each thread, and so more on more cores.
	cmd.Env = append(cmd.Env, "MALLOC_ARENA_MAX=1", "GOMAXPROCS=2")
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -v 2200000 && exec "$@"`, "sh"}, cmd.Args...)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	background(t, cmd, log)
	if _, err := c.Client().AssignTag(t.Context(), "served"); err != nil {
		said, _ := os.ReadFile(log.Name())
		t.Errorf("%v; the server said: %s", err, said)
	}
}
