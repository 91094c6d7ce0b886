package testslurm

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// Login is the machine from which jobs are submitted.
	Login = "login"
	// User submits the jobs, and has no privilege.
	User = "user"
	// Other is another such user.
	Other = "other"

	patience = time.Minute
)

// Nodes are the machines that run jobs.
var Nodes = []string{"n1", "n2", "n3", "n4"}

var (
	//go:embed boot.sh
	boot string
	//go:embed slurm.conf
	slurmConf string
)

// Config describes a cluster.
type Config struct {
	Dir       string // an empty folder for its files
	Binary    string // nsd, which is then on every machine's PATH
	Tools     string // a folder that every machine has at the same path, if it exists
	Proctrack string // linuxproc by default, or pgid
}

// A Cluster is a running Slurm.
type Cluster struct {
	Config
	machines map[string]*exec.Cmd
}

// Check returns why this machine cannot run a cluster.
func Check() error {
	for _, program := range []string{"/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/sbin/munged", "sbatch", "ip", "nsenter", "setpriv"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%s is not installed; .ci/run installs it", program)
		}
	}
	try := exec.Command("unshare", "--net", "--pid", "--fork", "--mount-proc", "ip", "link", "add", "type", "veth")
	if out, err := try.CombinedOutput(); err != nil {
		return fmt.Errorf("this user cannot make namespaces: %w: %s", err, out)
	}
	return nil
}

// Start returns once all nodes are idle. The cluster ends with this process, or with Close.
func Start(cfg Config) (_ *Cluster, err error) {
	c := &Cluster{cfg, map[string]*exec.Cmd{}}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w\n%s", err, c.Logs())
			c.Close()
		}
	}()
	if err := c.writeFiles(); err != nil {
		return nil, err
	}
	for _, name := range append([]string{Login}, Nodes...) {
		if err := c.Boot(name); err != nil {
			return nil, err
		}
	}
	return c, await(func() error {
		idle, err := c.Run(Login, User, "sinfo -h -p main -t idle -o '%t %D'")
		if want := fmt.Sprint("idle ", len(Nodes)); err == nil && idle != want {
			err = fmt.Errorf("sinfo shows %q, and not %q", idle, want)
		}
		return err
	})
}

func (c *Cluster) writeFiles() error {
	hosts := "127.0.0.1 localhost\n10.0.0.1 login\n"
	for i, node := range Nodes {
		hosts += fmt.Sprintf("10.0.0.%d %s\n", i+2, node)
	}
	var errs []error
	for name, text := range map[string]string{
		"slurm/slurm.conf":  slurmConf + "ProctrackType=proctrack/" + cmp.Or(c.Proctrack, "linuxproc") + "\n",
		"slurm/gres.conf":   "Name=gpu File=/run/gpu[0-3]\n",
		"slurm/cgroup.conf": "CgroupPlugin=cgroup/v1\n", // which slurmd loads, and never uses
		"etc/hosts":         hosts,
		"etc/passwd":        "root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/home/user:/bin/sh\nother:x:1001:1001::/:/bin/sh\n",
		"etc/group":         "root:x:0:\nuser:x:1000:\nother:x:1001:\n",
		"etc/munge.key":     strings.Repeat("a key for tests ", 4),
		"home/user/.keep":   "",
	} {
		path := filepath.Join(c.Dir, name)
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	return errors.Join(append(errs, os.Chown(c.Path(""), 1000, 1000))...)
}

// Boot starts a machine that is not running, and plugs it into the login machine's bridge.
func (c *Cluster) Boot(name string) error {
	number := slices.Index(Nodes, name) + 2
	log, err := os.Create(filepath.Join(c.Dir, name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command("unshare", "--net", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc",
		"sh", "-ec", boot, name, fmt.Sprint(number), c.Dir, c.Binary, c.Tools)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"}, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.machines[name] = cmd
	if err := await(func() error { return os.Remove(filepath.Join(c.Dir, name+".up")) }); err != nil || name == Login {
		return err
	}
	return c.network("ip link add $0 type veth peer name eth0 netns $1; ip link set $0 master eth0 up", name, fmt.Sprint(cmd.Process.Pid))
}

// network runs a script in the login machine's network, where each node's cable has the node's name.
func (c *Cluster) network(script string, args ...string) error {
	enter := []string{fmt.Sprint("--target=", c.machines[Login].Process.Pid), "--net", "sh", "-ec", script}
	_, err := output(exec.Command("nsenter", append(enter, args...)...))
	return err
}

// Path returns where this process finds a file of the user's home folder.
func (c *Cluster) Path(name string) string { return filepath.Join(c.Dir, "home", User, name) }

// Command prepares a shell script to run on a machine as a user, or as root, in the folder /home/user.
func (c *Cluster) Command(machine, user, script string) *exec.Cmd {
	pid := c.machines[machine].Process.Pid
	cmd := exec.Command("nsenter", fmt.Sprint("--target=", pid), "--net", "--uts", "--ipc", "--mount",
		fmt.Sprintf("--pid=/proc/%d/ns/pid_for_children", pid),
		"setpriv", "--reuid="+user, "--regid="+user, "--clear-groups", "sh", "-ec", "cd /home/user; "+script)
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin", "HOME=/home/" + user, "USER=" + user}
	return cmd
}

// Run returns what a [Cluster.Command] prints, with no white space around it.
func (c *Cluster) Run(machine, user, script string) (string, error) {
	return output(c.Command(machine, user, script))
}

// Lose cuts a node off, and then ends all its processes, so that nobody hears of it.
func (c *Cluster) Lose(node string) error {
	defer c.powerOff(node)
	return c.network("ip link del $0", node)
}

func (c *Cluster) powerOff(name string) {
	_ = c.machines[name].Process.Kill() // fails only if it has ended
	_ = c.machines[name].Wait()
	delete(c.machines, name)
}

// Close ends all that runs on the machines.
func (c *Cluster) Close() {
	for name := range c.machines {
		c.powerOff(name)
	}
}

// Logs returns the end of what Slurm's daemons have logged.
func (c *Cluster) Logs() (text string) {
	logs, _ := filepath.Glob(filepath.Join(c.Dir, "*.log"))
	for _, path := range logs {
		log, _ := os.ReadFile(path)
		text += fmt.Sprintf("== %s\n%s", filepath.Base(path), log[max(0, len(log)-1500):])
	}
	return text
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd.Args[len(cmd.Args)-1], err, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func await(check func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
