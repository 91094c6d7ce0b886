//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A process is a child that dies with the benchmark, however that ends.
type process struct {
	*os.Process
	exited chan struct{}
}

func spawn(args []string, logPath string) (*process, error) {
	output, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "NSD_") || strings.HasPrefix(v, "ETCD_")
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The parent-death signal follows the thread that forked, so keep that one.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		started <- cmd.Start()
		_ = cmd.Wait() // the log tells why it ended
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return &process{cmd.Process, exited}, nil
}

func (p *process) kill() {
	_ = p.Kill() // fails only if it has ended
	<-p.exited
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stat returns the fields of /proc/PID/stat from the third, the state, on.
func (p *process) stat() ([]string, error) {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Pid))
	if err != nil {
		return nil, err
	}
	return strings.Fields(string(line[strings.LastIndexByte(string(line), ')')+1:])), nil
}

// halted reports whether the process is stopped or dead.
func (p *process) halted() bool {
	fields, err := p.stat()
	return err != nil || strings.ContainsAny(fields[0], "TZX")
}

// cpu returns the time that the process has run, in user and system mode.
func (p *process) cpu() (time.Duration, error) {
	const tick = 10 * time.Millisecond // USER_HZ is 100
	fields, err := p.stat()
	if err != nil {
		return 0, err
	}
	var user, system time.Duration
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	return (user + system) * tick, err
}

func (p *process) rssMiB() (float64, error) {
	kib, err := procValue(fmt.Sprintf("/proc/%d/status", p.Pid), "VmRSS:")
	return kib / 1024, err
}

func procValue(path, label string) (float64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return valueAfter(string(text), label)
}

// valueAfter returns the number that follows label at the start of a line.
func valueAfter(text, label string) (float64, error) {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == label {
			return strconv.ParseFloat(fields[1], 64)
		}
	}
	return 0, fmt.Errorf("no line gives %s", label)
}
