package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const sshd = "/usr/sbin/sshd"

// mpicc is conda-forge's. Debian's MPICH often hangs in MPI_Finalize over TCP, under any launcher.
var mpicc = filepath.Join(cmp.Or(os.Getenv("NSD_CI_TOOLS"), os.Getenv("HOME")+"/.cache/nsd-ci"), "mpich/bin/mpicc")

// skip gives up on a test that this machine cannot run, which CI must be able to.
func skip(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("NSD_MPI") == "1" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// A machine is a set of namespaces, with a network, host name, /dev/shm and /run of its own.
// They go with the process that holds them.
type machine struct {
	*fixture
	pid      string
	powerOff func() // ends all that the test has started there, since launchers outlive their sshd
}

func (f *fixture) newMachine(name string) machine {
	p := f.start(testcluster.CommandOf("unshare", "--net", "--uts", "--ipc", "--mount", "sh", "-ec", `hostname $0; ip link set lo up
		mount -t tmpfs none /dev/shm; mount -t tmpfs none /run; mkdir -m 755 /run/sshd; mount -t sysfs none /sys
		echo >$0.up; exec sleep 600`, name))
	f.awaitLines(name+".up", 1)
	m := machine{fixture: f, pid: fmt.Sprint(p.cmd.Process.Pid)}
	m.powerOff = sync.OnceFunc(m.killAll)
	f.Cleanup(m.powerOff)
	return m
}

func (m machine) killAll() {
	network, err := os.Readlink("/proc/" + m.pid + "/ns/net")
	m.check(err)
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range all {
		if theirs, _ := os.Readlink(dir + "/ns/net"); theirs == network {
			if pid, err := strconv.Atoi(filepath.Base(dir)); err == nil {
				_ = syscall.Kill(pid, syscall.SIGKILL) // fails only if it has ended
			}
		}
	}
}

func (m machine) run(args ...string) *proc {
	m.Helper()
	enter := []string{"--target", m.pid, "--net", "--uts", "--ipc", "--mount", "--wd"}
	return m.start(testcluster.CommandOf("nsenter", append(enter, args...)...))
}

func (m machine) sh(script string) string {
	m.Helper()
	return m.run("sh", "-ec", script).exits(0)
}

// connect gives a machine the address 10.0.0.1, and the hosts those that follow.
func (m machine) connect(hosts ...machine) {
	m.sh("ip link add br0 type bridge; ip addr add 10.0.0.1/24 dev br0; ip link set br0 up")
	for i, host := range hosts {
		m.sh(fmt.Sprintf("ip link add v%d type veth peer name eth0 netns %s; ip link set v%[1]d master br0 up", i, host.pid))
		host.sh(fmt.Sprintf("ip addr add 10.0.0.%d/24 dev eth0; ip link set eth0 up", 2+i))
	}
}

// needMachines skips a test that cannot make any, or that lacks a program.
func needMachines(t *testing.T, programs ...string) {
	if testing.Short() {
		t.Skip("no machines are made with -short")
	}
	for _, program := range append(programs, "ip", "unshare", "nsenter") {
		if _, err := exec.LookPath(program); err != nil {
			skip(t, "%s is not installed; .ci/run installs it", program)
		}
	}
	if out, err := exec.Command("unshare", "--net", "--mount", "sh", "-c", "mount -t sysfs none /sys && ip link add type veth").CombinedOutput(); err != nil {
		t.Skipf("this user cannot make network namespaces: %v: %s", err, out)
	}
}

// newNetwork makes a login machine at 10.0.0.1, which runs nsd, and the hosts a and b, which run sshd.
func newNetwork(t *testing.T) (login, a, b machine) {
	needMachines(t, sshd, "ssh", "ssh-keygen", mpicc)
	f := newFixture(t, "NSD_ADDR=10.0.0.1:7400", "MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp", "FI_TCP_IFACE=eth0", "MPICH_CC=cc")
	keys := t.TempDir() // with a path that needs no quotes
	f.start(testcluster.CommandOf("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys+"/key")).exits(0)
	f.check(os.WriteFile(keys+"/known", []byte("* "+read(keys+"/key.pub")), 0o600))
	f.write("ssh_config", fmt.Sprintf("IdentityFile %s/key\nIdentityAgent none\nRequestTTY force\nUserKnownHostsFile %[1]s/known\n"+
		"Host a\nHostName 10.0.0.2\nHost b\nHostName 10.0.0.3\n", keys))
	f.write("sshd_config", fmt.Sprintf("HostKey %s/key\nAuthorizedKeysFile %[1]s/key.pub\nStrictModes no\nPidFile none\n"+
		"PasswordAuthentication no\nUsePAM yes\nPermitUserRC no\nSetEnv HOME=%[1]s\n", keys)) // so that no login script of this machine runs

	login, a, b = f.newMachine("login"), f.newMachine("a"), f.newMachine("b")
	login.connect(a, b)
	servers := []*proc{login.run(testcluster.Binary(t), "serve", "--id=n1", "--data-dir=data", "--http=10.0.0.1:7400", "--insecure")}
	for _, host := range []machine{a, b} {
		servers = append(servers, host.run(sshd, "-D", "-e", "-f", filepath.Join(f.dir, "sshd_config")))
	}
	testcluster.Eventually(t, "both sshd to listen", func() error {
		if !strings.Contains(read(servers[1].stderr), "listening") || !strings.Contains(read(servers[2].stderr), "listening") {
			return errors.New("one has not said so")
		}
		return nil
	})
	return login, a, b
}

func TestMPIThroughSSH(t *testing.T) {
	t.Parallel()
	login, a, b := newNetwork(t)
	f, nsd := login.fixture, testcluster.Binary(t)
	f.write("ranks.c", read("../mpi/testdata/ranks.c"))
	login.run(mpicc, "-o", "ranks", "ranks.c", "-Wl,-rpath,"+filepath.Dir(mpicc)+"/../lib").exits(0)
	mpiexec := func(words string, more ...string) *proc {
		line := []string{nsd, "mpiexec"}
		if !strings.Contains(words, "--rsh") {
			line = append(line, "--rsh", "ssh -F ssh_config")
		}
		return login.run(append(append(line, strings.Fields(words)...), more...)...)
	}

	p := mpiexec("-hosts a:2,b sh -c", `echo "$(hostname) $0"; exec ./ranks`, `'x' "$y"`)
	f.equal("the output", p.exits(0), `a 'x' "$y"
a 'x' "$y"
b 'x' "$y"
rank 0 of 3: sum 3, app 0, 2 on this node
rank 1 of 3: sum 3, app 0, 2 on this node
rank 2 of 3: sum 3, app 0, 1 on this node
`)

	if home := login.run("ssh", "-T", "-F", "ssh_config", "a", "echo ~").exits(0); home == os.Getenv("HOME")+"\n" {
		t.Fatal("a login has this machine's home folder, and so runs its scripts")
	}

	// The ranks print and talk after both the starter and its ssh have died.
	f.write("ssh", "#!/bin/sh\necho $$ >>clients; exec ssh -F ssh_config \"$@\"")
	p = mpiexec("--job orphan -hosts a,b --rsh ./ssh sh -c", `echo $$ >>pids; echo $PPID >>pids; ./ranks steps | tee -a steps`)
	f.awaitLines("steps", 2)
	p.signal(syscall.SIGKILL)
	p.exits(-1)
	login.sh("kill -KILL $(cat clients)")
	f.write("go-1", "")
	f.write("go-2", "")
	f.awaitLines("steps", 6)
	f.has("nsd ps", login.run(nsd, "ps").exits(0), "orphan")
	login.run(nsd, "job", "cancel", "orphan").exits(0)
	f.leavesNothing()

	f.write("wrapper", "#!/bin/sh\nexec ssh -F ssh_config \"$@\"")
	p = mpiexec("-hosts a --rsh ./wrapper true")
	if p.fails(1, "give ssh the option -T"); strings.Contains(read(p.stderr), "FI_PROVIDER") {
		t.Fatal("a terminal has shown the environment")
	}

	a.sh("cp ranks /run/only-on-a")
	mpiexec("-hosts a,b /run/only-on-a").fails(1, `cannot start the job on b: cannot start "/run/only-on-a"`)
	mpiexec("-hosts a,10.0.0.1 ./ranks").fails(1, "Connection refused")
	b.sh("mount -t tmpfs none " + filepath.Dir(nsd))
	mpiexec("-hosts a,b ./ranks").fails(1, "cannot start the job on b: ssh ended with exit status 127; the host needs nsd")
	f.equal("the shared memory that is left", a.sh("ls /dev/shm")+b.sh("ls /dev/shm"), "")
}

func TestHostsBringTheirOwnCluster(t *testing.T) {
	t.Parallel()
	login, a, _ := newNetwork(t)
	f := login.fixture
	nsd := func(words string, more ...string) *proc {
		return login.run(slices.Concat([]string{"env", "-u", "NSD_ADDR", testcluster.Binary(t)}, strings.Fields(words), more)...)
	}
	run := func(flags, script string) *proc {
		return nsd("run --job j --hosts a,b "+flags+" --rsh", "ssh -F ssh_config", "--", "sh", "-c", script)
	}
	p := run("", "echo $RANK $(hostname) $NSD_ADDR$NSD_STATE_DIR")
	f.equal("the output", p.exits(0), "0 a\n1 b\n")
	p.fails(0, "the job cannot outlive its first host, a")

	// Both jobs lose their first host, where their servers run.
	const script = "echo $$ >>pids; echo >>started; [ $WORLD_SIZE = 1 ] || exec sleep 600; hostname"
	fleeting, kept := run("--nodes 1:2", script), run("--nodes 1:2 --state-dir state", script)
	f.awaitLines("started", 4)
	a.powerOff()
	fleeting.fails(1, "first host is lost")
	f.equal("the output with a state folder", kept.exits(0), "b\n")
	f.has("the job", nsd("job get j --json --state-dir state").exits(0), `"finished"`)
	f.leavesNothing()
}
