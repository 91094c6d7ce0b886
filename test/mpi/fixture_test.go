package mpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A fixture is a cluster, and a folder in which commands run against it.
type fixture struct {
	*testing.T
	cluster *testcluster.Cluster
	client  *client.Client
	dir     string
	env     []string
}

func newFixture(t *testing.T, servers int) *fixture {
	cluster := testcluster.Start(t, servers)
	return &fixture{t, cluster, cluster.Client(), t.TempDir(), []string{
		"NSD_ADDR=" + strings.Join(cluster.Addrs(), ","), "NSD_TIMEOUT=1m",
		"UCX_NET_DEVICES=lo", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo",
		// Open MPI 5 would spend a second on networks that are not there.
		"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp", "OMPI_MCA_osc=^ucx", "OMPI_MCA_coll=^ucc",
	}}
}

// run runs a subtest with the same cluster, in a folder of its own.
func (f *fixture) run(name string, test func(*fixture)) {
	f.Run(name, func(t *testing.T) { test(&fixture{t, f.cluster, f.client, t.TempDir(), slices.Clone(f.env)}) })
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if got != want {
		f.Fatalf("%s: got %q; want %q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (f *fixture) write(name, text string) {
	f.Helper()
	f.check(os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o700))
}

func (f *fixture) job(name string) api.Job {
	f.Helper()
	job, err := f.client.JobByName(f.Context(), name)
	f.check(err)
	return job
}

// leavesNoKeys fails if a job, or the namespace, holds a key of MPI's.
func (f *fixture) leavesNoKeys(job string) {
	f.Helper()
	for prefix, meta := range map[string]client.Meta{"mpi/": f.client.Meta(), "nsd/mpi/": f.client.JobMeta(f.job(job).Job)} {
		for m, err := range meta.List(f.Context(), prefix) {
			f.Fatalf("the key %q is left (%v)", m.Key, err)
		}
	}
}

// A proc is a running command.
type proc struct {
	*fixture
	cmd            *exec.Cmd
	stdout, stderr string // paths
	exited         chan struct{}
}

// nsd takes arguments as words, and then those that hold spaces.
func (f *fixture) nsd(words string, more ...string) *proc {
	f.Helper()
	return f.start(testcluster.Command(f, append(strings.Fields(words), more...)...))
}

func (f *fixture) start(cmd *exec.Cmd) *proc {
	f.Helper()
	logs := f.TempDir()
	p := &proc{f, cmd, filepath.Join(logs, "stdout"), filepath.Join(logs, "stderr"), make(chan struct{})}
	stdout, err := os.Create(p.stdout)
	f.check(err)
	defer stdout.Close()
	stderr, err := os.Create(p.stderr)
	f.check(err)
	defer stderr.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = f.dir, stdout, stderr, append(cmd.Env, f.env...)
	f.check(cmd.Start())
	go func() {
		_ = cmd.Wait() // the state tells all
		close(p.exited)
	}()
	f.Cleanup(func() {
		if p.kill(); f.Failed() {
			f.Logf("%q: %v\n%.3000s\n%.3000s", cmd.Args[1:], cmd.ProcessState, read(p.stdout), read(p.stderr))
		}
	})
	return p
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func (p *proc) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.exited
}

// exits waits for an exit code, and returns the lines of standard output, sorted.
func (p *proc) exits(code int) string {
	p.Helper()
	select {
	case <-p.exited:
	case <-time.After(testcluster.Patience):
		p.Fatalf("%q is still running", p.cmd.Args[1:])
	}
	p.equal("the exit code", p.cmd.ProcessState.ExitCode(), code)
	return strings.Join(slices.Sorted(strings.Lines(read(p.stdout))), "")
}

// fails waits for an exit code, which must come with a message.
func (p *proc) fails(code int, message string) {
	p.Helper()
	if p.exits(code); !strings.Contains(read(p.stderr), message) {
		p.Fatalf("standard error lacks %q", message)
	}
}

// prints waits for a text on standard output.
func (p *proc) prints(text string) {
	p.Helper()
	testcluster.Eventually(p, "the output "+text, func() error {
		if !strings.Contains(read(p.stdout), text) {
			return fmt.Errorf("%q has not printed it", p.cmd.Args[1:])
		}
		return nil
	})
}
