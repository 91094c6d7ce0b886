package mpi

import (
	"context"
	"iter"
	"time"

	"github.com/nsd/nsd/internal/retry"
)

const retryPause = 200 * time.Millisecond

// untilAnswered outlasts an outage, which a rank then sees as a slow answer.
func untilAnswered[Reply any](ctx context.Context, call func() (Reply, error)) (Reply, error) {
	return retry.UntilAnswered(ctx, call, func(error) (time.Duration, bool) { return retryPause, true })
}

// collect reads a whole list, from its start again after an outage.
func collect[Item any](ctx context.Context, list iter.Seq2[Item, error]) ([]Item, error) {
	return untilAnswered(ctx, func() (all []Item, _ error) {
		for item, err := range list {
			if err != nil {
				return nil, err
			}
			all = append(all, item)
		}
		return all, nil
	})
}
