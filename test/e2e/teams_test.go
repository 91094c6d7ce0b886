package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A pageStep is a command of a page, and the output that the page shows for it.
type pageStep struct{ command, output string }

var (
	codeBlock     = regexp.MustCompile("(?s)```(console|sh)\n(.*?)```")
	promptedLines = regexp.MustCompile(`(?m)^\$ (.*)\n((?:[^$].*\n)*)`)
)

func stepsOf(page string) (steps []pageStep) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			steps = append(steps, pageStep{command: block[2]})
		}
		for _, step := range promptedLines.FindAllStringSubmatch(block[2], -1) {
			steps = append(steps, pageStep{step[1], step[2]})
		}
	}
	return steps
}

// A shell runs one command after another, as for a person at a terminal.
type shell struct {
	t   *testing.T
	in  io.Writer
	out *bufio.Reader
}

func startShell(t *testing.T, dir string) *shell {
	cmd := testcluster.CommandOf("sh")
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(cmd.Env, "NSD_TIMEOUT=1m", "PATH="+filepath.Dir(testcluster.Binary(t))+":"+os.Getenv("PATH"))
	in, inErr := cmd.StdinPipe()
	out, w, outErr := os.Pipe()
	cmd.Stdout, cmd.Stderr = w, w
	must(t, inErr, outErr)
	must(t, cmd.Start(), w.Close(), out.SetDeadline(time.Now().Add(3*testcluster.Patience)))
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // with its background jobs
		_ = cmd.Wait()
		out.Close()
	})
	return &shell{t, in, bufio.NewReader(out)}
}

// run fails the test unless the command prints just that output, where … is the rest of a line.
func (s *shell) run(step pageStep) {
	s.t.Helper()
	fmt.Fprintf(s.in, "%s\nprintf '\\0%%d\\0' $?\n", step.command)
	got, outErr := s.out.ReadString(0)
	code, codeErr := s.out.ReadString(0)
	must(s.t, outErr, codeErr)
	want := regexp.MustCompile(`\A` + strings.ReplaceAll(regexp.QuoteMeta(step.output), "…", ".*") + `\x00`)
	if fails := strings.HasPrefix(step.output, "nsd: "); !want.MatchString(got) || fails == (code == "0\x00") {
		s.t.Fatalf("%s: got %q and the status %q, want %q", step.command, got, code, step.output)
	}
}

// fakeHosts stands in for the servers' machines, each of which is a folder.
const fakeHosts = `
ssh() { eval "$(echo "$2" | sed "s,/etc/nsd,$1,")"; }
sudo() { "$@"; }
reloads() { grep -c 'reloaded the token files' "$host/log"; }
systemctl() {
	before=$(reloads)
	kill -HUP "$(cat "$host/pid")"
	until [ "$(reloads)" -gt "$before" ]; do sleep 0.02; done
}`

func readText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

func TestThePageOnTeams(t *testing.T) {
	t.Parallel()
	const clusterToken = "the-first-cluster-token"
	dir, ca := t.TempDir(), testcluster.NewCA(t)
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	write("token", clusterToken+"\n")
	ca.WriteFiles(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), filepath.Join(dir, "ca.pem"))
	c := testcluster.New(t, testcluster.Config{Nodes: 3, Token: clusterToken, CA: ca})
	for i, host := range []string{"a.example", "b.example", "c.example"} {
		n := c.Nodes[i]
		must(t, os.Mkdir(filepath.Join(dir, host), 0o700), os.Symlink(n.Dir+".log", filepath.Join(dir, host, "log")))
		write(host+"/token", clusterToken+"\n")
		n.Flags = append(n.Flags, "--token-file", filepath.Join(dir, host, "token"))
		n.Start()
		write(host+"/pid", fmt.Sprint(n.Pid()))
	}
	c.WaitReady()

	sh := startShell(t, dir)
	sh.run(pageStep{command: fakeHosts})
	secrets := []string{clusterToken}
	write("config.json", `{"addr": "`+c.Nodes[0].HTTP+`", "token_file": "token", "tls_ca": "ca.pem"}`)
	for _, step := range stepsOf(readText(t, "../../docs/teams.md")) {
		sh.run(step)
		if !strings.HasPrefix(step.command, "nsd token revoke") {
			continue
		}
		secrets = append(secrets, readText(t, dir, "vision.token"))
		c.WaitEqual() // every server has heard of it
		testcluster.Eventually(t, "the launcher to tell of the refusal", func() error {
			if log := readText(t, dir, "vision.log"); !strings.Contains(log, "the cluster refuses the token") {
				return fmt.Errorf("its log is %q", log)
			}
			return nil
		})
	}

	outputs := map[string]string{}
	for _, name := range []string{"default.log", "vision.log"} {
		if outputs[name] = readText(t, dir, name); strings.Count(outputs[name], "2000\n") != 1 {
			t.Errorf("the child did not run exactly once; %s is:\n%s", name, outputs[name])
		}
	}
	for _, n := range c.Nodes {
		if outputs["the log of "+n.ID] = n.Log(); !n.Running() {
			t.Errorf("%s has stopped", n.ID)
		}
	}
	for _, name := range []string{"token", "vision.token", "speech.token", "dashboard.token"} {
		secrets = append(secrets, readText(t, dir, name))
	}
	wantNoSecret(t, secrets, outputs)
	sh.run(pageStep{command: "nsd cluster verify >/dev/null 2>&1"})
}

func wantNoSecret(t *testing.T, secrets []string, texts map[string]string) {
	t.Helper()
	for name, text := range texts {
		for i, secret := range secrets {
			if strings.Contains(text, strings.TrimSpace(secret)) {
				t.Errorf("%s holds the secret %d", name, i)
			}
		}
	}
}

func TestTheNamespaceFlagReachesChildren(t *testing.T) {
	t.Parallel()
	s, nsd := startTeamServer(t), testcluster.Binary(t)
	const want = "-\tadmin\tvision\n"
	if got := s.nsd("--namespace", "vision", "run", "--job=train", "--nodes=1", "--", nsd, "whoami"); got != want {
		t.Errorf("the child of run is %q", got)
	}
	s.nsd("submit", "--namespace=vision", "--job=sweep", "x")
	s.nsd("work", "--namespace=vision", "--job=sweep", "--until-empty", "--", nsd, "whoami")
	if got := s.nsd("results", "--namespace=vision", "--job=sweep"); got != want {
		t.Errorf("the child of work is %q", got)
	}
	if jobs := s.nsd("job", "list"); jobs != "" {
		t.Errorf("the default namespace has the jobs %q", jobs)
	}
}
