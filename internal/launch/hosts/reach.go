package hosts

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"
)

// A Reach is a way to start nsd on a host.
type Reach interface {
	// command runs a program on the host, and passes its standard input and output on.
	command(h Host, program string, args ...string) *exec.Cmd
	// name is what the user knows that command as.
	name() string
	// explain returns why it has ended with this code before nsd ran, if that is not a lack of nsd.
	explain(exitCode int) string
}

// A Shell reaches hosts through a remote shell, run as SHELL HOST COMMAND. The empty one is ssh.
type Shell string

// command lets sh split the shell into words, so that it may have options and quotes.
func (s Shell) command(h Host, program string, args ...string) *exec.Cmd {
	if s == "" && h.Name == "localhost" {
		return exec.Command(program, args...)
	}
	remote := "'" + strings.ReplaceAll(program, "'", `'\''`) + "' " + strings.Join(args, " ")
	return exec.Command("/bin/sh", "-c", fmt.Sprintf(`exec %s "$@"`, cmp.Or(s, "ssh")), "sh", h.Name, remote)
}

func (s Shell) name() string { return append(strings.Fields(string(s)), "ssh")[0] }

func (s Shell) explain(exitCode int) string {
	switch _, missing := exec.LookPath(s.name()); {
	case missing != nil && !strings.ContainsAny(s.name(), `'"\$~`): // or else sh has made another word of it
		return fmt.Sprintf("this machine cannot run %s; install it, or give another --rsh", s.name())
	case exitCode == 255: // which ssh keeps for its own failures
		return "the host must be reachable, with a login that asks no questions"
	}
	return ""
}
