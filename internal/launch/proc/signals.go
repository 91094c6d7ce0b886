package proc

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// stopSignals are those that ask a launcher to stop.
func stopSignals() []os.Signal {
	signals := []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

// passedSignals are those that a launcher passes on to its children.
func passedSignals() []os.Signal {
	signals := []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGCONT}
	if os.Getpid() != 1 { // which cannot suspend itself
		signals = append(signals, syscall.SIGTSTP)
	}
	return signals
}

// echoTime is how soon one Ctrl-C may arrive again, from a wrapper that passes signals on.
const echoTime = 100 * time.Millisecond

// SignalSpread is how far apart a scheduler's signals to the processes of a job may come.
const SignalSpread = time.Second

// DiedOfStopSignal reports whether err looks like the work of a scheduler, whose
// signal to the launcher may be on its way.
func DiedOfStopSignal(err error) bool {
	exit, ok := errors.AsType[*ExitError](err)
	return ok && slices.Contains(stopSignals(), os.Signal(syscall.Signal(exit.Status()-128)))
}

// onSignals calls handle for one signal after another, until release is called.
func onSignals(signals []os.Signal, handle func(syscall.Signal)) (release func()) {
	received := make(chan os.Signal, 8)
	signal.Notify(received, signals...)
	// A reader of the output that goes must not take the launcher, and so its
	// children's grace, along. Unlike Ignore, this is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for sig := range received {
			handle(sig.(syscall.Signal))
		}
	}()
	return func() {
		signal.Stop(received)
		close(received)
	}
}
