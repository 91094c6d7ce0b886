package main

import (
	"time"

	"github.com/nsd/nsd/client"
)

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
