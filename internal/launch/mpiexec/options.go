package mpiexec

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/nsd/nsd/internal/launch/run"
)

// An option is one of Hydra's or Open MPI's.
type option struct {
	names      string // with spaces between them
	takesValue bool
	apply      action
}

type action func(l *Line, value string) error

const bare, valued = false, true

var options = []option{
	{"h help", bare, fails(ErrWantsHelp)},
	{"V version", bare, fails(ErrWantsVersion)},
	{"configfile app", valued, (*Line).readConfigFile},
	{"timeout", valued, (*Line).setTimeout},

	{"n np c", valued, (*Line).setRanks},
	{"wdir wd", valued, forProgram("wdir")},
	{"path", valued, forProgram("path")},

	{"host hosts H", valued, (*Line).addHosts},
	{"f hostfile machinefile default-hostfile", valued, forProgram("hostfile")},
	{"ppn N npernode perhost", valued, forJob("procs-per-node")},
	{"pernode", bare, with("1", forJob("procs-per-node"))},
	{"map-by", valued, (*Line).mapBy},
	{"bynode", bare, with("node", (*Line).mapBy)},
	{"rank-by", valued, only("slot", "core")},
	{"launcher bootstrap", valued, forJob("launcher")},
	{"launcher-exec bootstrap-exec", valued, forJob("shell")},

	{"genv", valued, func(l *Line, name string) error { return l.setVariable(l.env, name) }},
	{"env", valued, func(l *Line, name string) error { return l.setVariable(l.part().Env, name) }},
	{"x", valued, (*Line).export},
	{"mca gmca omca", valued, parameter("OMPI_MCA_")},
	{"prtemca", valued, parameter("PRTE_MCA_")},
	{"pmixmca gpmixmca", valued, parameter("PMIX_MCA_")},
	{"iface", valued, (*Line).setInterface},
	{"genvall", bare, with(allVariables, forJob("envlist"))},
	{"genvnone", bare, with(noVariables, forJob("envlist"))},
	{"genvlist", valued, forJob("envlist")},
	{"envall", bare, with(allVariables, forProgram("envlist"))},
	{"envnone", bare, with(noVariables, forProgram("envlist"))},
	{"envlist", valued, forProgram("envlist")},

	{"bind-to", valued, (*Line).bindTo},
	{"bind-to-core", bare, with("core", (*Line).bindTo)},
	{"bind-to-socket", bare, with("socket", (*Line).bindTo)},
	{"cpus-per-proc cpus-per-rank", valued, forJob("PE")},
	{"use-hwthread-cpus", bare, forJob("hwthreads")},
	{"report-bindings", bare, forJob("report-bindings")},

	{"l prepend-rank", bare, with(string(run.BareRank), forJob("label"))},
	{"tag-output", bare, with(string(run.StreamTag), forJob("label"))},
	{"stdin", valued, only("0")},

	// These ask for what nsd does anyway.
	{"oversubscribe allow-run-as-root byslot bycore q quiet noprefix disable-x", bare, fails(nil)},

	{"output-filename outfile-pattern errfile-pattern", bare, lacks("--log-dir keeps each rank's output in files")},
	{"output prepend-pattern", bare, lacks("-l and --tag-output label each line")},
	{"ompi-server nameserver", bare, lacks("jobs of one cluster find each other's names without it")},
	{"rf rankfile rankmap", bare, lacks("give each program its -host")},
	{"cpu-set cpu-list", bare, lacks("start nsd under taskset, and it binds within those CPUs")},
	{"membind", bare, lacks("start the program under numactl")},
}

// lookUp finds an option, or else makes one of a flag of nsd run.
func (l *Line) lookUp(name, attached string, hasValue bool) (option, bool) {
	if i := slices.IndexFunc(options, func(o option) bool { return slices.Contains(strings.Fields(o.names), name) }); i >= 0 {
		return options[i], true
	}
	takesValue, exists := l.runFlag(name)
	switch {
	case name == "prefix" && isFolder(cmp.Or(attached, l.peek())): // nsd run's has no value, and a folder is no program
		return option{name, valued, (*Line).setInstallation}, true
	case name == "addr":
		return option{name, valued, (*Line).addServers}, true
	case takesValue || hasValue:
		return option{name, valued, forJob(name)}, exists && name != "framework"
	}
	return option{name, bare, with("true", forJob(name))}, exists
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	// ./ocean may be a folder beside a program of that name in the PATH.
	return err == nil && info.IsDir() && strings.Contains(path, "/")
}

func forJob(name string) action {
	return func(l *Line, value string) error { return l.set(l.job, name, value) }
}

func forProgram(name string) action {
	return func(l *Line, value string) error { return l.set(l.part().own, name, value) }
}

func with(value string, apply action) action {
	return func(l *Line, _ string) error { return apply(l, value) }
}

func fails(err error) action { return func(*Line, string) error { return err } }

func lacks(advice string) action {
	return func(l *Line, _ string) error { return fmt.Errorf("nsd lacks %s; %s", l.source, advice) }
}

// only admits the values that ask for what nsd does anyway.
func only(values ...string) action {
	return func(l *Line, value string) error {
		if slices.Contains(values, strings.ToLower(value)) {
			return nil
		}
		return setting{value, l.source}.lacked("it has only " + strings.Join(values, " and "))
	}
}

func (s setting) lacked(advice string) error {
	return fmt.Errorf("nsd lacks %s %.100s; %s", s.source, s.value, advice)
}

// count returns the value as a number of something.
func (s setting) count(of string) (int, error) {
	n, err := strconv.ParseUint(s.value, 10, 31)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%s takes a number of %s, 1 or more, and not %.100q", s.source, of, s.value)
	}
	return int(n), nil
}

func (l *Line) setRanks(value string) (err error) {
	if l.part().Ranks, err = (setting{value, l.source}).count("ranks"); err != nil {
		return err
	}
	return l.set(l.part().own, "n", value)
}

func (l *Line) addServers(addrs string) error {
	l.job["addr"] = setting{strings.TrimPrefix(l.job["addr"].value+","+addrs, ","), l.source}
	return nil
}

// setTimeout takes whole seconds. Hydra's way to say none is -1, and Open MPI's is 0.
func (l *Line) setTimeout(value string) error {
	seconds, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
	if err != nil {
		return fmt.Errorf("%s is the job's time limit in whole seconds, and not %.100q; --time-limit takes a unit, "+
			"and NSD_TIMEOUT sets how long to try to reach the cluster", l.source, value)
	}
	return l.set(l.job, "time-limit", fmt.Sprint(max(seconds, 0), "s"))
}
