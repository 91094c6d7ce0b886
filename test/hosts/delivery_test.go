package hosts

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// await is the start of a script that goes on once the test writes the file go.
const await = "echo $$ >>pids; echo $PPID >launcher-$HOME; echo >>started; until [ -e go ]; do sleep 0.05; done; "

// nsdWithFile starts a command whose standard input is a file of a million bytes.
func (f *fixture) nsdWithFile(words string, more ...string) *proc {
	f.write("input", "title\n"+strings.Repeat("123456789\n", 100_000))
	input, err := os.Open(filepath.Join(f.dir, "input"))
	f.check(err)
	defer input.Close()
	_, err = input.Seek(int64(len("title\n")), io.SeekStart)
	f.check(err)
	cmd := f.command(words, more...)
	cmd.Stdin = input
	return f.start(cmd)
}

// nsdWithPipe starts one whose standard input holds text, and does not end.
func (f *fixture) nsdWithPipe(text, words string, more ...string) *proc {
	input, writer, err := os.Pipe()
	f.check(err)
	defer input.Close()
	f.Cleanup(func() { writer.Close() })
	fmt.Fprint(writer, text)
	cmd := f.command(words, more...)
	cmd.Stdin = input
	return f.start(cmd)
}

func TestAJobGetsAllItsInputOrFails(t *testing.T) {
	run := withCluster(t)
	const restart = "[ $RANK = 0 ] || exit 0; [ $NSD_GENERATION = 2 ] || { read -r line; exit 1; }; wc -c | tr -d ' '"
	run("a file and a restart", func(f *fixture) {
		f.equal("the output", f.nsdWithFile("run --job file --hosts a,b --rsh ./rsh -- sh -c", restart).exits(0), "1000000\n")
		f.leavesNothing()
	})
	run("a pipe and a restart", func(f *fixture) {
		f.nsdWithPipe("1\n2\n", "run --job pipe --hosts a,b --rsh ./rsh -- sh -c", restart).fails(1, "standard input is a pipe")
	})
	hangUp := func(p *proc) {
		p.awaitLines("started", 1)
		p.signal(syscall.SIGHUP)
		p.exits(-1)
		p.write("go", "")
	}
	run("a file and SIGHUP", func(f *fixture) {
		hangUp(f.nsdWithFile("run --job kept --hosts a --rsh ./rsh -- sh -c", await+"wc -c | tr -d ' ' >count"))
		f.nsd("job wait kept").exits(0)
		f.equal("the bytes", f.read("count"), "1000000\n")
	})
	for job, text := range map[string]string{"part": "1\n", "none": ""} {
		run("SIGHUP with "+job+" of a pipe", func(f *fixture) {
			hangUp(f.nsdWithPipe(text, "run --job "+job+" --hosts a --rsh ./rsh -- sh -c", await+"wc -c"))
			f.nsd("job wait "+job).fails(1, "standard input was cut short")
		})
	}
	run("SIGHUP with a pipe that nobody reads", func(f *fixture) {
		hangUp(f.nsdWithPipe("1\n", "run --job ignored --hosts a --rsh ./rsh -- sh -c", await))
		f.nsd("job wait ignored").exits(0)
	})
	run("its host is lost", func(f *fixture) {
		p := f.nsdWithFile("run --job gone --hosts a,b --nodes 1:2 --rsh ./rsh -- sh -c", "[ $NSD_GENERATION = 1 ] || exit 0; "+await)
		f.signalPID("launcher-a", syscall.SIGKILL)
		p.fails(1, "without its standard input, which went to a")
	})
	run("its host does not run MPI's rank 0", func(f *fixture) {
		f.write("hosts", "a ifhn=127.0.0.2\nb ifhn=127.0.0.1\n")
		f.nsdWithFile("mpiexec --job second -f hosts --nodes 2:3 --settle 0s --rsh ./rsh cat").fails(1, "without its standard input, which went to a")
	})
	run("its host is down", func(f *fixture) {
		f.nsdWithFile("run --job down --hosts down,b --nodes 1 --rsh ./rsh -- cat").fails(1, "cannot start the job on down")
	})
}

func TestAllOutputArrivesOrTheStarterFails(t *testing.T) {
	run := withCluster(t)
	run("the starter is suspended", func(f *fixture) {
		p := f.nsd("run --job suspended --hosts a --rsh ./rsh -- sh -c", await+"yes | head -c 30000000; echo >printed")
		f.awaitLines("started", 1)
		p.signal(syscall.SIGSTOP)
		f.write("go", "")
		f.awaitLines("printed", 1)
		p.signal(syscall.SIGCONT)
		p.fails(1, "a: output was lost while this command was suspended")
	})
	run("one host cannot write its log", func(f *fixture) {
		p := f.nsd("run --job full --hosts a,b --rsh ./rsh --log-dir logs -- sh -c",
			`[ $NSD_GENERATION$RANK != 11 ] || { cd logs/*/1 && mkdir -p ../2/1.out; exit 1; }`)
		p.fails(1, "b: output was lost")
	})
	run("a connection breaks", func(f *fixture) {
		p := f.nsd("run --job broken --hosts a,far --rsh ./rsh -- sh -c", await+"echo result")
		f.awaitLines("started", 2)
		f.signalPID("cable", syscall.SIGKILL)
		f.write("go", "")
		p.fails(1, "has succeeded, but output was lost with the connection to far")
	})
	run("a connection goes silent for a while", func(f *fixture) {
		p := f.nsd("run --job silent --hosts a,far --rsh ./rsh -- sh -c", await+"echo $HOME")
		f.awaitLines("started", 2)
		f.signalPID("cable", syscall.SIGSTOP)
		p.says("nsd: far: no answer for 15s")
		f.signalPID("cable", syscall.SIGCONT)
		p.says("nsd: far: it answers again")
		f.write("go", "")
		f.equal("the output", p.exits(0), "a\nfar\n")
	})
}
