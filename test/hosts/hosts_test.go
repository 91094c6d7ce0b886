package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// forever is a rank that prints until it is stopped, and then saves its work.
const forever = `trap 'echo saved | tee -a saves; exit' TERM; echo $$ >>pids; echo $PPID >launcher-$RANK; echo >>started
	while [ -e rsh ]; do echo out; echo err >&2; echo >>ticks-$RANK; sleep 0.05; done`

func TestWhatReachesTheHosts(t *testing.T) {
	run := withCluster(t)
	run("ranks, folder, environment and input", func(f *fixture) {
		f.write("hosts", "\ufeff# two hosts\r\nz:2\r\nchatty slots=1\r\n")
		f.env = append(f.env, "VIRTUAL_ENV=/opt/my env")
		cmd := f.command("run --job ranks --hostfile hosts --rsh ./rsh -- sh -c",
			`echo "$RANK/$WORLD_SIZE $HOME ${PWD##*/} $VIRTUAL_ENV $([ $RANK = 1 ] || wc -c | tr -d ' ')"; echo "error $RANK" >&2`)
		cmd.Stdin = strings.NewReader(strings.Repeat("x", 300_000))
		p := f.start(cmd)
		f.equal("the output", p.exits(0), `0/3 z it's "$HOME" /opt/my env 300000
1/3 z it's "$HOME" /opt/my env 
2/3 chatty it's "$HOME" /opt/my env 0
`)
		p.fails(0, "error 2\n")
		p.fails(0, "nsd: chatty: Welcome!\n")
		p.fails(0, "nsd: z: generation 1: node 0 of 2")
		f.leavesNothing()
	})
	run("arguments, and nsd under an odd path", func(f *fixture) {
		f.write("my nsd", read(testcluster.Binary(f)))
		args := []string{"a  b", `"c'`, "$HOME `id` $(id)", "", "*", "-n", `\`, "d\ne", "\xff"}
		cmd := f.command("run --job args --hosts a --rsh", "sh './rsh'", "--", "printf", "<%s>")
		cmd.Path, cmd.Args = filepath.Join(f.dir, "my nsd"), append(cmd.Args, args...)
		p := f.start(cmd)
		p.exits(0)
		f.equal("the arguments", read(p.stdout), "<"+strings.Join(args, "><")+">")
	})
	run("each host's own GPUs and Slurm job", func(f *fixture) {
		const show = "echo $HOME cuda=$CUDA_VISIBLE_DEVICES rocr=$ROCR_VISIBLE_DEVICES job=$SLURM_JOB_ID node=$SLURMD_NODENAME"
		f.env = append(f.env, "CUDA_VISIBLE_DEVICES=0", "ROCR_VISIBLE_DEVICES=0", "SLURM_JOB_ID=")
		f.equal("with the user's choice", f.nsd("run --job chosen --hosts a,gpu --rsh ./rsh -- sh -c", show).exits(0),
			"a cuda=0 rocr=0 job= node=\ngpu cuda= rocr=2,3 job=7 node=\n")
		f.env = append(f.env, "SLURM_JOB_ID=1", "SLURMD_NODENAME=login")
		f.equal("with Slurm's", f.nsd("run --job given --hosts a,gpu --rsh ./rsh -- sh -c", show).exits(0),
			"a cuda= rocr= job= node=\ngpu cuda= rocr=2,3 job=7 node=\n")
	})
	run("a range of hosts behind a busy jump host", func(f *fixture) {
		f.equal("the output", f.nsd("run --job busy --hosts busy[1-8],a --rsh ./rsh -- sh -c", "[ $RANK != 7 ] || echo $HOME").exits(0), "busy8\n")
	})
	run("whole lines", func(f *fixture) {
		const lines = 3000
		got := f.nsd("run --job lines --hosts a,b,c --rsh ./rsh -- sh -c", fmt.Sprintf("yes $(printf %%0999d $RANK) | head -%d", lines)).exits(0)
		for rank := range 3 {
			f.equal("a rank's lines", fmt.Sprint(strings.Count(got, fmt.Sprintf("%0999d\n", rank))), fmt.Sprint(lines))
		}
	})
	run("mpiexec", func(f *fixture) {
		f.write("hosts", "a:2\nb:2\ndown:2\n")
		for options, want := range map[string]string{
			"-hosts a,b -n 3":             "0 a\n1 a\n2 b\n",
			"-hosts a,b -ppn 2":           "0 a\n1 a\n2 b\n3 b\n",
			"-hosts a,down -ppn 2 -np 2":  "0 a\n1 a\n",
			"-hosts a:3,b --nodes 2 -n 4": "0 a\n1 a\n2 a\n3 b\n",
			"-hosts a:3,b --nodes 2 -n 2": "0 a\n1 b\n",
			"-hosts a,b --nodes 2 -n 3":   "0 a\n1 a\n2 b\n",
			"-f hosts -n 3":               "0 a\n1 a\n2 b\n",
			"-f hosts -ppn 1 -n 2":        "0 a\n1 b\n",
		} {
			f.equal(options, f.nsd("mpiexec --rsh ./rsh "+options+" sh -c", "echo $PMI_RANK $HOME").exits(0), want)
		}
		f.equal("with no ssh", f.nsd("mpiexec -hosts localhost:2 printenv PMI_SIZE").exits(0), "2\n2\n")

		f.nsd("mpiexec --rsh ./rsh -hosts a,b,c --nodes 3 -ppn 2 true : true : true").fails(1, "-n asks for 3 ranks, and the 3 nodes run 6")

		p := f.nsd("mpiexec --rsh ./rsh -hosts a,b sleep 600 : sh -c", "exit 7")
		p.fails(7, "rank 1 on ")
		f.equal("the lines of the message", fmt.Sprint(strings.Count(read(p.stderr), "\n")), "1")
	})
}

func TestNoSecretIsOnACommandLine(t *testing.T) {
	t.Parallel()
	const secret = "secret-0123456789abcdef"
	f := newFixture(t, "API_KEY="+secret)
	f.write("token", secret)
	cluster := testcluster.New(t, testcluster.Config{Nodes: 1, Token: secret, Flags: []string{"--token-file", filepath.Join(f.dir, "token")}})
	cluster.StartAll()
	cluster.WaitReady()
	p := f.nsd("run --job j --hosts a --rsh ./rsh --token-file token --addr "+cluster.Addrs()[0]+" -- sh -c",
		`"$0" job get j >/dev/null && echo $API_KEY $1`, testcluster.Binary(t), secret)
	f.equal("the output", p.exits(0), secret+" "+secret+"\n")
	binary, err := filepath.EvalSymlinks(testcluster.Binary(t))
	f.check(err)
	f.equal("the remote command", f.read("rsh.log"), "a '"+binary+"' __run\n")
}

func TestHowAJobEnds(t *testing.T) {
	run := withCluster(t)
	start := func(f *fixture, job, flags string) *proc {
		p := f.nsd("run --hosts a,b --rsh ./rsh --job "+job+" "+flags+" -- sh -c", forever)
		f.awaitLines("started", 2)
		return p
	}
	run("Ctrl-C cancels it", func(f *fixture) {
		p := start(f, "interrupted", "")
		p.signal(syscall.SIGINT)
		p.fails(1, `nsd: job "interrupted" was canceled`)
		f.has("the last output", p.exits(1), "saved\nsaved\n")
		f.has("the job", f.nsd("job get --json interrupted").exits(0), `"canceled":true`)
		f.leavesNothing()
	})
	run("a second Ctrl-C kills", func(f *fixture) {
		p := f.nsd("run --job deaf --hosts a,b --rsh ./rsh --grace 1h -- sh -c", "trap '' TERM; echo $$ >>pids; echo >>started; exec sleep 600")
		f.awaitLines("started", 2)
		p.signal(syscall.SIGINT)
		p.says("have 1h0m0s to stop, and another Ctrl-C kills them")
		p.signal(syscall.SIGINT)
		p.fails(1, "was canceled")
		f.leavesNothing()
	})
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGHUP} {
		run("it outlives its starter's "+sig.String(), func(f *fixture) {
			job := "orphan-" + sig.String()
			p := start(f, job, "--max-restarts 0")
			p.signal(sig)
			p.exits(-1)
			for _, ticks := range []string{"ticks-0", "ticks-1"} {
				f.awaitLines(ticks, len(f.read(ticks))+5)
			}
			f.has("nsd ps", f.nsd("ps").exits(0), job)
			f.nsd("run --hosts a,b --rsh ./rsh --job "+job+" -- true").fails(1, "is running already")
			f.nsd("job cancel " + job).exits(0)
			f.leavesNothing()
			f.equal("the saves", f.read("saves"), "saved\nsaved\n")
		})
	}
	run("it goes on without a host", func(f *fixture) {
		p := f.nsd("run --job elastic --hosts a,b,down --nodes 1:2 --settle 200ms --rsh ./rsh -- sh -c",
			`if [ $WORLD_SIZE = 1 ]; then [ -e started ] && exec echo alone; exec sleep 600; fi; `+forever)
		f.awaitLines("started", 2)
		f.signalPID("launcher-0", syscall.SIGKILL)
		f.has("the output", p.exits(0), "alone\n")
		p.fails(0, "going on without it")
		p.fails(0, "the launcher or its connection was lost")
		f.leavesNothing()
	})
	run("a host that is not needed runs nothing", func(f *fixture) {
		f.equal("the output", f.nsd("run --job spares --hosts a,b,c --spares 2 --rsh ./rsh -- echo ran").exits(0), "ran\n")
	})
	run("the reader of the output goes", func(f *fixture) {
		reader, writer, err := os.Pipe()
		f.check(err)
		defer writer.Close()
		reader.Close()
		cmd := f.command("run --job unread --hosts a,b --rsh ./rsh -- yes")
		cmd.Stdout = writer
		f.start(cmd).fails(1, "was canceled")
		f.leavesNothing()
	})
}

func TestCtrlCStopsTheLaunchersOfAClusterThatIsDown(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 1)
	f := newFixture(t, "NSD_ADDR="+cluster.Addrs()[0])
	p := f.nsd("run --job j --hosts a,b --rsh ./rsh --timeout 3s -- sh -c", forever)
	f.awaitLines("started", 2)
	cluster.KillAll()
	p.signal(syscall.SIGINT)
	f.awaitLines("saves", 2)
	p.signal(syscall.SIGINT) // or else they would try to leave for a while
	p.fails(3, "cannot be canceled")
	f.leavesNothing()
}

func TestAHostThatCannotTakePartStartsNothing(t *testing.T) {
	run := withCluster(t)
	for host, message := range map[string]string{
		"down":  "nsd: down: connect to host down: No route to host\nnsd: cannot start the job on down: ./rsh ended with exit status 255",
		"empty": "cannot start the job on empty: ./rsh ended with exit status 127; the host needs nsd",
		"older": "is nsd v0.0.1 there",
		"deaf":  "must pass its standard input on",
	} {
		run(host, func(f *fixture) {
			f.nsd("run --job "+host+" --rsh ./rsh --hosts a,hung,"+host+" -- touch ran").fails(1, message)
			f.leavesNothing()
			f.nsd("job get " + host).exits(1)
		})
	}
	run("the remote shell is missing", func(f *fixture) {
		f.nsd("run --job j --rsh ./missing --hosts a -- true").fails(1, "this machine cannot run ./missing")
	})
	run("it does not answer", func(f *fixture) {
		f.nsd("run --job hung --rsh ./rsh --hosts hung --join-timeout 100ms -- true").fails(1, "on hung: no answer")
		f.leavesNothing()
	})
	run("Ctrl-C meanwhile", func(f *fixture) {
		p := f.nsd("run --job hung --rsh ./rsh --hosts a,hung -- true")
		f.awaitLines("pids", 2)
		p.signal(syscall.SIGINT)
		p.fails(1, "stopped before the job was started")
		f.leavesNothing()
	})
	run("it fails as it joins", func(f *fixture) {
		f.write("tmp/b", "not a folder")
		f.nsd("run --job early --rsh ./rsh --hosts a,b --stall-timeout 1m -- true").fails(1, `job "early" failed: on b: cannot create the progress file`)
		f.leavesNothing()
	})
	run("the program is missing", func(f *fixture) {
		f.nsd("mpiexec --job missing --rsh ./rsh -hosts a ./missing").fails(1, `cannot start the job on a: cannot start "./missing"`)
		f.leavesNothing()
		f.nsd("job get missing").exits(1)
	})
	run("each host needs the programs and folders of its own ranks", func(f *fixture) {
		for programs, message := range map[string]string{
			"-n 2 touch ran : ./missing":          `on b: cannot start "./missing"`,
			"touch ran : ./missing : true":        `on a: cannot start "./missing"`,
			"./missing : -n 2 touch ran":          `on a: cannot start "./missing"`,
			"-n 2 touch ran : -wdir missing true": `on b: cannot work in the folder "missing"`,
		} {
			f.nsd("mpiexec --job own --rsh ./rsh -hosts a:2,b "+programs).fails(1, "cannot start the job "+message)
		}
		f.nsd("job get own").exits(1)
	})
}

func TestWrongCommandLines(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for line, message := range map[string]string{
		"run --job j":                                  "give --nodes",
		"run --hosts a":                                "give --job",
		"run --job j --hosts=":                         "names no host",
		"run --job j --hosts=a,-v":                     `"-v" is not a host name`,
		"run --job j --hostfile missing":               "no such file",
		"run --job j --hosts a --hostfile hosts":       "can't be used together",
		"run --job j --hosts a --standalone":           "can't be used together",
		"run --job j --hosts a --rank 0":               "describe one node",
		"run --job j --nodes 1 --rsh ./rsh":            "--rsh needs",
		"run --job j --nodes 1 --spares 1":             "--spares needs",
		"run --job j --hosts a,b --nodes 1 --spares 1": "give --nodes or --spares",
		"run --standalone --nodes 2":                   "one node",
		"mpiexec -hosts a -ppn 0 -n 1":                 "1 or more",
	} {
		f.nsd(line+" -- true").fails(2, message)
	}
}
