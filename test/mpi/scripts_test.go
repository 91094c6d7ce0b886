package mpi

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/mpi"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// pmi lets a script play a rank. It needs bash, since sh knows only the descriptors up to 9.
const pmi = `ask() { echo "cmd=$1" >&$PMI_FD; read -r answer <&$PMI_FD; }; init() { ask "init pmi_version=1 pmi_subversion=1"; }; `

// spawn lets it start so many ranks of a program, with the argument 600.
const spawn = `spawn() { printf 'mcmd=spawn\nnprocs=%s\nexecname=%s\ntotspawns=1\narg1=600\nendcmd\n' "$@" >&$PMI_FD; read -r answer <&$PMI_FD; echo "$answer"; }; `

// nodes starts the launchers of a job whose ranks, one on each, run a script.
func (f *fixture) nodes(count int, job, script string) (all []*proc) {
	for range count {
		all = append(all, f.nsd(fmt.Sprintf("run --framework mpi --job %s --nodes %d --max-restarts 0 -- bash -c", job, count), pmi+script))
	}
	return all
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.run("programs, variables and folders", func(f *fixture) {
		f.check(os.Mkdir(filepath.Join(f.dir, "sub"), 0o700))
		f.write("sub/show", "#!/bin/bash\n"+pmi+`init; ask get_appnum; echo "$PMI_RANK/$PMI_SIZE ${answer##* } $A $B ${PWD##*/} $1$PMI_PORT"; ask finalize`)
		f.env = append(f.env, "PMI_PORT=7")
		p := f.nsd("mpiexec -l -wdir sub -genv A -a -np 2 ./show -n : --ttl 20s -env B=b ./show", `x "$y"`)
		f.equal("the output", p.exits(0), "[0] 0/3 appnum=0 -a  sub -n\n[1] 1/3 appnum=0 -a  sub -n\n[2] 2/3 appnum=1 -a b sub x \"$y\"\n")
		f.equal("standard error", read(p.stderr), "")
	})
	f.run("each library finds its local rank, and no other launcher", func(f *fixture) {
		f.env = append(f.env, "I_MPI_PMI_LIBRARY=/usr/lib/libpmi2.so", "I_MPI_PMI=pmi2", "PMIX_INSTALL_PREFIX=/opt")
		const line = "mpiexec --job local --nodes 2 -n 4 --rank %d sh -c"
		const script = `echo $PMI_RANK $OMPI_COMM_WORLD_LOCAL_RANK $MV2_COMM_WORLD_LOCAL_RANK $MVP_COMM_WORLD_LOCAL_RANK $PMIX_INSTALL_PREFIX$I_MPI_PMI$I_MPI_PMI_LIBRARY`
		f.nsd(fmt.Sprintf(line, 0), script)
		f.equal("the variables", f.nsd(fmt.Sprintf(line, 1), script).exits(0), "2 0 0 0 /opt\n3 1 1 1 /opt\n")
	})
	f.run("the program is found in the PATH of its ranks", func(f *fixture) {
		f.write("show", "#!/bin/sh\necho found")
		f.equal("the output", f.nsd("mpiexec -genv PATH", f.dir, "show").exits(0), "found\n")
	})
	f.run("only rank 0 reads, also through a link", func(f *fixture) {
		link := filepath.Join(f.dir, "mpirun")
		f.check(os.Symlink(testcluster.Binary(f), link))
		cmd := testcluster.CommandOf(link, "-n", "2", "sh", "-c", `read -r line; echo "$PMI_RANK:$line"`)
		cmd.Stdin = strings.NewReader("a\nb\n")
		p := f.start(cmd)
		f.equal("the output", p.exits(0), "0:a\n1:\n")
		p.fails(0, "warning: no rank spoke PMI")
	})
	f.run("launchers that were started apart share the ranks", func(f *fixture) {
		const line = "--job apart --nodes 2 -n 4 printenv PMI_RANK"
		a, b := f.nsd("mpiexec --rank 0 "+line), f.nsd("mpiexec --rank 1 "+line)
		f.equal("the ranks", a.exits(0)+b.exits(0), "0\n1\n2\n3\n")
	})
	f.run("mistakes", func(f *fixture) {
		for line, want := range map[string]string{
			"":                               "give a program",
			"-n 2 true :":                    "give a program",
			"-n":                             "-n needs a value",
			"-n 0 true":                      "1 or more",
			"-n 70000 true":                  "at most 65535",
			"-bind-to l2cache true":          "nsd lacks -bind-to l2cache",
			"--map-by node -H a,b -n 3 true": "nsd lacks --map-by node",
			"-H a --standalone true":         "can't be used together",
			"--nodes 2 -n 2 true":            "--nodes needs --job",
			"--job j --nodes 2 -n 3 true":    "cannot be shared evenly",
			"--job j --nodes 1:2 -n 2 true":  "cannot be shared evenly",
		} {
			f.nsd("mpiexec "+line).fails(2, want)
		}
		f.nsd("mpiexec true : ./missing").fails(1, `cannot start "./missing"`)
		f.nsd("mpiexec -wdir missing true").fails(1, `cannot work in the folder "missing"`)
	})
}

func TestAnotherCommandUnderOneNameIsNoSuccess(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.write("hold", "#!/bin/sh\necho runs; until [ -e "+f.dir+"/go ]; do sleep 0.2; done")
	f.write("input", "a")
	f.check(os.Mkdir(filepath.Join(f.dir, "sub"), 0o700))
	shell := func(line string) *proc {
		line = strings.NewReplacer("NSD", testcluster.Binary(t), "HOLD", f.dir+"/hold").Replace(line)
		return f.start(testcluster.CommandOf("sh", "-c", line))
	}
	pairs := [][2]string{
		{"mpiexec -genv A 1 HOLD", "mpiexec -genv A 2 HOLD"},
		{"mpiexec HOLD : -env A 1 HOLD", "mpiexec HOLD : HOLD"},
		{"mpiexec HOLD : HOLD a", "mpiexec HOLD : HOLD b"},
		{"mpiexec -n 1 HOLD", "mpiexec -n 2 HOLD"},
		{"mpiexec HOLD", "mpiexec -wdir sub HOLD"},
		{"mpiexec HOLD", "run --nodes 1 HOLD"},
		{"run --nodes 1 HOLD", "run --nodes 1 --procs-per-node 2 HOLD"},
		{"run --nodes 1 HOLD", "run --nodes 1 HOLD <input"},
		{"run --nodes 1 HOLD", "cd sub && run --nodes 1 HOLD"},
		{"mpiexec -genv A 1 HOLD", "mpiexec -genv A=1 HOLD"}, // the same, and so a spare
	}
	var firsts, seconds []*proc
	for i, pair := range pairs {
		job := fmt.Sprint("j", i)
		named := strings.NewReplacer("mpiexec", "exec NSD mpiexec --job "+job, "run", "exec NSD run --job "+job)
		firsts = append(firsts, shell(named.Replace(pair[0])))
		firsts[i].prints("runs")
		seconds = append(seconds, shell(named.Replace(pair[1])))
		testcluster.Eventually(t, "the second command to wait", func() error {
			if f.job(job).Alive < 2 {
				return errors.New("it has not registered")
			}
			return nil
		})
	}
	f.write("go", "")
	for i := range pairs {
		if firsts[i].exits(0); i < len(pairs)-1 {
			seconds[i].fails(1, "and has never run")
		}
	}
	seconds[len(pairs)-1].exits(0)
}

func TestRanksThatGoWrong(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	for i, c := range []struct {
		name, script string // of rank 1, while rank 0 waits in a barrier
		code         int
		message      string
	}{
		{"an exit code", "exit 7", 7, "exit status 7"},
		{"a signal", "kill -KILL $$", 137, "SIGKILL"},
		{"an abort with 0", "init; echo cmd=abort exitcode=0 >&$PMI_FD", 1, "called MPI_Abort with the code 0"},
		{"an abort and no exit", "init; ask 'abort exitcode=259'", 3, "called MPI_Abort with the code 259"},
		{"an early exit", "true", 1, "exited while the other ranks wait for it"},
		{"a malformed line", "ask 'get key'", 1, "malformed PMI request"},
		{"an endless line", "cat /dev/zero >&$PMI_FD", 1, "a line is longer than"},
		{"PMI-2", "ask 'init pmi_version=2'", 1, "only version 1"},
	} {
		f.run(c.name, func(f *fixture) {
			job := fmt.Sprint("wrong", i)
			script := pmi + `init; ask "publish_name service=s$PMI_RANK port=p"; [ $PMI_RANK = 1 ] || ask barrier_in; ` + c.script
			line := "mpiexec --nodes 2 -n 2 --job " + job + " bash -c"
			for _, p := range []*proc{f.nsd(line, script), f.nsd(line, script)} {
				p.fails(c.code, "rank 1 on ")
				p.fails(c.code, c.message)
			}
			f.leavesNoKeys(job)
		})
	}
}

func TestARankWithoutFinalizeFailsOnlyThoseWhoHang(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	hanging := f.nodes(2, "hangs", `init; ask barrier_in; [ $PMI_RANK = 1 ] || exec sleep 600`)
	f.nsd("mpiexec -n 2 bash -c", pmi+"init; ask barrier_in").exits(0)
	for _, p := range hanging {
		p.fails(1, "exited without MPI_Finalize")
	}
}

func TestARunInWhichNoRankSpeaksPMIFailsWithoutARestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	const line = "run --framework mpi --job j --nodes 2 -- echo ran"
	for _, p := range []*proc{f.nsd(line), f.nsd(line)} {
		p.fails(1, "no rank spoke PMI or PMIx")
		f.equal("the output", p.exits(1), "ran\n")
	}
	f.nsd("run --framework mpi --job alone --nodes 1 -- true").exits(0)
}

func TestASpawnedJobEndsWithItsParent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	p := f.nsd("mpiexec --job j bash -c", pmi+spawn+"init; spawn 1 ./missing; spawn 2000000000 sleep; spawn 2 sleep; exit 5")
	p.fails(5, `cannot spawn: cannot start "./missing"`)
	p.fails(5, "cannot spawn 2000000000 ranks")
	f.equal("the refusals", strings.Count(p.exits(5), "rc=1"), 2)
	f.equal("the child's state", f.onlyChild("j").State, api.Failed)

	p = f.nsd("mpiexec --job k bash -c", pmi+spawn+"init; spawn 1 sleep; exec sleep 600")
	p.prints("rc=0")
	_, err := f.client.Abort(f.Context(), f.onlyChild("k").Job, "enough")
	f.check(err)
	p.fails(1, "the spawned job")
}

func TestALostLauncherLeavesNoNameOrSpawnedJob(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	const script = pmi + spawn + `init; ask "publish_name service=$NSD_JOB-$NSD_GENERATION-$PMI_RANK port=p"; spawn 1 sleep
		echo "$NSD_GENERATION runs"; exec sleep 600`
	// left waits for the names that are published, and for a job's children that are not closed.
	left := func(f *fixture, job, want string) {
		f.Helper()
		testcluster.Eventually(f, want, func() error {
			var got []string
			for m, err := range f.client.Meta().List(f.Context(), "mpi/names/") {
				f.check(err)
				got = append(got, strings.TrimPrefix(m.Key, "mpi/names/"))
			}
			id := f.job(job).Job
			for child, err := range f.client.Children(f.Context(), id) {
				if f.check(err); !child.State.Closed() {
					got = append(got, strings.TrimPrefix(child.Name, fmt.Sprintf("spawn-%d.", id)))
				}
			}
			if slices.Sort(got); strings.Join(got, " ") != want {
				return fmt.Errorf("got %q", got)
			}
			return nil
		})
	}
	f.nsd("mpiexec --job other bash -c", script).prints("1 runs")
	f.run("the only launcher is killed", func(f *fixture) {
		p := f.nsd("mpiexec --job alone bash -c", script)
		p.prints("1 runs")
		f.nsd("job create mine --parent alone").exits(0)
		left(f, "alone", "1.0.1 alone-1-0 mine other-1-0")
		p.kill()
		left(f, "alone", "mine other-1-0")
	})
	f.run("one machine of two falls silent", func(f *fixture) {
		const line = "run --framework mpi --job two --nodes 2 --ttl 5s -- bash -c"
		a, b := f.nsd(line, script), f.nsd(line, script)
		a.prints("1 runs")
		b.prints("1 runs")
		f.check(b.cmd.Process.Signal(syscall.SIGSTOP)) // so that its guardian does nothing
		left(f, "two", "other-1-0")

		c := f.nsd(line, script)
		a.prints("2 runs")
		c.prints("2 runs")
		f.check(mpi.CleanUp(f.Context(), f.client, f.job("two").Job, 1)) // as a guardian that comes late
		left(f, "two", "2.0.1 2.1.1 other-1-0 two-2-0 two-2-1")
	})
}

func (f *fixture) onlyChild(parent string) api.Job {
	f.Helper()
	var children []api.Job
	for job, err := range f.client.Children(f.Context(), f.job(parent).Job) {
		f.check(err)
		children = append(children, job)
	}
	f.equal("the number of child jobs", len(children), 1)
	return children[0]
}

func TestLogEntriesDoNotGrowWithRanks(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	const ranks = 20 // on each of two nodes
	before, err := f.client.Status(f.Context())
	f.check(err)
	line := fmt.Sprintf("run --framework mpi --job j --nodes 2 --procs-per-node %d -- bash -c", ranks)
	script := pmi + `init; ask get_my_kvsname; kvs=${answer##* }; ask "put $kvs key=k$PMI_RANK value=$PMI_RANK"; ask barrier_in
		other=$((PMI_SIZE - 1 - PMI_RANK)); ask "get $kvs key=k$other"; [ "${answer##*=}" = $other ] && ask finalize`
	for _, p := range []*proc{f.nsd(line, script), f.nsd(line, script)} {
		p.exits(0)
	}
	after, err := f.client.Status(f.Context())
	f.check(err)
	if entries := after.AppliedIndex - before.AppliedIndex; entries >= 2*ranks {
		t.Fatalf("%d ranks took %d log entries", 2*ranks, entries)
	}
	f.leavesNoKeys("j")
}
