package main

import (
	"time"

	"github.com/nsd/nsd/client"
)

// staleFlag is embedded by the commands that read.
type staleFlag struct {
	Stale bool `help:"Read one server's own copy, which needs no quorum and may be behind."`
}

func (f staleFlag) options() []client.Option {
	if f.Stale {
		return []client.Option{client.Stale()}
	}
	return nil
}

// lookup is a name to be looked up, and how.
type lookup struct {
	Name string         `arg:"" help:"The name to look up."`
	Wait *time.Duration `placeholder:"D" help:"Wait this long for the name to appear."`
	staleFlag
}

func (l lookup) options() []client.Option {
	return withOption(l.staleFlag.options(), client.Wait, l.Wait)
}

// withOption adds the option for a flag, if that was given.
func withOption[T any](options []client.Option, option func(T) client.Option, flag *T) []client.Option {
	if flag == nil {
		return options
	}
	return append(options, option(*flag))
}

// waitingRead returns the options of a read that has --wait and --after.
func waitingRead(f staleFlag, wait *time.Duration, after *uint64) []client.Option {
	return withOption(withOption(f.options(), client.Wait, wait), client.After, after)
}
