package launch

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// stopSignals are those that ask a launcher to stop.
func stopSignals() []os.Signal {
	signals := []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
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

func signalName(sig syscall.Signal) string { return unix.SignalName(sig) }
