package hosts

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Reach is a way to start nsd on a host.
type Reach interface {
	// command runs a program on the host, and passes its standard input and output on.
	command(h Host, program string, args ...string) *exec.Cmd
	// name is what the user knows that command as.
	name() string
	// maxLogins is how many of those commands may be starting at once.
	maxLogins() int
	// explain has advice for a command that has ended before nsd ran, unless nsd is missing.
	// refused says that a server on the way may just have been busy.
	explain(exitCode int) (advice string, refused bool)
	// prepare adds what a host that is reached this way must be told.
	prepare(*setup)
	// begin is called before any host is started, and end, with the outcome, after all have ended.
	begin(*starter)
	end(ctx, stopping context.Context, s *starter, outcome error) error
}

// A Shell reaches hosts through a remote shell, run as SHELL HOST COMMAND. The empty one is ssh.
type Shell string

// command lets sh split the shell into words, so that it may have options and quotes.
func (s Shell) command(h Host, program string, args ...string) *exec.Cmd {
	if s == "" && isThisHost(h.Name) {
		return exec.Command(program, args...)
	}
	shell := cmp.Or(s, "ssh")
	if filepath.Base(s.name()) == "ssh" { // whatever its configuration says, make no terminal and forward no X11
		shell += " -T -x"
	}
	remote := "'" + strings.ReplaceAll(program, "'", `'\''`) + "' " + strings.Join(args, " ")
	return exec.Command("/bin/sh", "-c", fmt.Sprintf(`exec %s "$@"`, shell), "sh", h.Name, remote)
}

// isThisHost spares a login that a scheduler's node may not allow.
func isThisHost(name string) bool {
	own, _ := os.Hostname()
	short, _, _ := strings.Cut(own, ".")
	return name == "localhost" || name == own || name == short
}

func (s Shell) name() string { return append(strings.Fields(string(s)), "ssh")[0] }

// maxLogins stays below sshd's MaxStartups of 10, as all may go through one jump host.
func (Shell) maxLogins() int { return 8 }

func (s Shell) explain(exitCode int) (advice string, refused bool) {
	switch _, missing := exec.LookPath(s.name()); {
	case missing != nil && !strings.ContainsAny(s.name(), `'"\$~`): // or else sh has made another word of it
		return fmt.Sprintf("this machine cannot run %s; install it, or give another --rsh", s.name()), false
	case exitCode == 255: // which ssh keeps for its own failures
		return "the host must be reachable, with a login that asks no questions", true
	}
	return "", false
}

func (Shell) prepare(s *setup) {
	s.Env, s.Target.Host = sharedEnvironment(), cmp.Or(s.Target.Host, s.Host[strings.LastIndex(s.Host, "@")+1:])
}

func (Shell) begin(s *starter) {
	if s.Target.Private && s.Run.MPIExec == nil {
		s.Notef("no cluster is configured, so the job cannot outlive its first host, %s; with --state-dir it can", s.Hosts[0].Name)
	}
}

func (Shell) end(_, _ context.Context, _ *starter, outcome error) error { return outcome }
