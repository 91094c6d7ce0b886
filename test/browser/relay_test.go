package browser

import (
	"bufio"
	"io"
	"net"
	"net/url"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// startUI runs nsd ui until the test ends, and returns the address that it prints.
func startUI(t *testing.T, flags ...string) *url.URL {
	t.Helper()
	cmd := testcluster.Command(t, append([]string{"ui"}, flags...)...)
	var messages strings.Builder
	cmd.Stderr = &messages
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGINT) // fails only if it has ended
		if err := cmd.Wait(); err != nil {
			t.Errorf("nsd ui: %v\n%s", err, &messages)
		}
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	page, err := url.Parse(strings.TrimSpace(line))
	check(t, err)
	return page
}

// tunnel does what ssh -L does, and returns the page's address at its near end.
func tunnel(t *testing.T, page url.URL) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { l.Close() })
	target := page.Host
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			go func() { _, _ = io.Copy(near, far); near.Close() }()
		}
	}()
	page.Host = l.Addr().String()
	return page.String()
}

// showsAStateFolder looks at a job that is over, and then at one whose server comes and goes.
func showsAStateFolder(s *fixture) {
	dir := s.t.TempDir()
	run := func(job string, program ...string) *exec.Cmd {
		cmd := testcluster.Command(s.t, append([]string{"run", "--state-dir", dir, "--job", job, "--nodes", "1", "--max-restarts", "0", "--"}, program...)...)
		cmd.Env = append(cmd.Env, "SLURM_JOB_ID=4711")
		return cmd
	}
	if run("over", "sh", "-c", "echo no data >&2; exit 3").Run() == nil {
		s.t.Fatal("the job did not fail")
	}
	s.open(tunnel(s.t, *startUI(s.t, "--state-dir", dir)))
	s.sees("#health", "state folder, no server running")
	s.sees("#summary", "over", "failed", "sh -c 'echo no data >&2; exit 3'", "Slurm job\n4711", "test/browser")
	s.sees("#timeline .output", "no data")
	s.sees("#usage", "over")
	s.counts("#alert *", 0)
	s.screenshot("folder")

	next := run("next", "sleep", "600")
	check(s.t, next.Start())
	s.goTo("next")
	s.eagerly(func() {
		s.counts("#grid .live", 1)
		s.sees("#servers", "leader")
		check(s.t, next.Process.Signal(syscall.SIGTERM))
		_ = next.Wait() // it was stopped
		s.sees("#health", "no server running")
		s.sees("#summary", "Abandoned")
	})
	s.open("about:blank")
}

// showsAClusterThroughUI needs no token and no CA in the browser.
func showsAClusterThroughUI(s *fixture) {
	dir := s.t.TempDir()
	s.ca.WriteFiles(dir+"/cert", dir+"/key", dir+"/ca")
	page := startUI(s.t, "--addr", s.node.HTTP, "--tls-ca", dir+"/ca", "--token-file", tokenFile(s.t, writeToken), "--namespace", "vision")
	s.open(page.String())
	s.sees("#jobs", "segment")
	s.sees("#servers", "n3")
	s.open(s.href(`#namespaces a[href$="=default"]`))
	s.sees("#jobs", "train-large")
	s.types("#query", "checkpoint/ack")
	s.sees("#found", "2001")
	s.counts("#alert *", 0)
	s.open(s.node.URL("/ui/"))
}
