package hosts

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Slurm may signal every descendant of a task, and does so twice for one stop. So the task is
// only a shield, which passes signals on to a launcher that is nobody's descendant, and that
// dies with it. These arguments of [Command] are the stages on the way there.
const (
	asShield   = "shield"
	asParent   = "parent" // which exits at once
	asShielded = "shielded"
)

// The launcher inherits these two pipes, by which each knows of the other's end.
const (
	shieldAliveFD = 3 + iota
	launcherAliveFD
)

// warningSpread is how far apart the copies of a warning come that has taken several ways.
const warningSpread = 2 * time.Second

// shield returns when the launcher has ended.
func shield() error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT)
	shieldAlive, own, errOwn := os.Pipe()
	launcher, launcherAlive, errTheirs := os.Pipe()
	if err := cmp.Or(errOwn, errTheirs); err != nil {
		return err
	}
	defer own.Close()
	fmt.Fprintln(own, os.Getpid()) // into an empty pipe
	if err := startStage(asParent, shieldAlive, launcherAlive); err != nil {
		return err
	}
	var pid int
	if _, err := fmt.Fscanln(launcher, &pid); err != nil {
		return fmt.Errorf("the launcher has not started: %w", err)
	}
	go func() {
		last := map[os.Signal]time.Time{}
		for sig := range signals {
			if asksToStop(sig) || time.Since(last[sig]) > warningSpread {
				last[sig] = time.Now()
				_ = syscall.Kill(pid, sig.(syscall.Signal)) // fails only if it has just ended
			}
		}
	}()
	_, err := io.Copy(io.Discard, launcher)
	return err
}

// startStage hands the two pipes over to the next stage.
func startStage(stage string, shieldAlive, launcherAlive *os.File) error {
	defer shieldAlive.Close()
	defer launcherAlive.Close()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program, Command, stage)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, []*os.File{shieldAlive, launcherAlive}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if stage == asShielded {
		return cmd.Start()
	}
	return cmd.Run()
}

// tieToShield has the kernel kill this process when the shield ends, even while Slurm has the job suspended.
// It returns the shield's process ID.
func tieToShield() (pid int, err error) {
	const setSignal = 10 // Linux's F_SETSIG
	syscall.CloseOnExec(shieldAliveFD)
	syscall.CloseOnExec(launcherAliveFD)
	var line [32]byte
	n, _ := syscall.Read(shieldAliveFD, line[:])
	if _, err := fmt.Sscanln(string(line[:max(n, 0)]), &pid); err != nil {
		return 0, fmt.Errorf("the launcher has no task: %w", err)
	}
	for _, option := range [][2]int{{unix.F_SETOWN, os.Getpid()}, {setSignal, int(syscall.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
		if _, err := unix.FcntlInt(shieldAliveFD, option[0], option[1]); err != nil {
			return 0, fmt.Errorf("cannot tie the launcher to its task: %w", err)
		}
	}
	_, err = syscall.Write(launcherAliveFD, fmt.Appendln(nil, os.Getpid())) // which fails if it has ended already
	return pid, err
}
