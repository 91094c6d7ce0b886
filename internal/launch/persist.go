package launch

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/nsd/nsd/api"
)

const retryPause = 200 * time.Millisecond

// persist repeats a call, which must be safe to repeat, until the cluster answers.
func persist[Reply any](ctx context.Context, stderr io.Writer, call func() (Reply, error)) (Reply, error) {
	for told := false; ; told = true {
		reply, err := call()
		away := errors.Is(err, api.Unavailable) || errors.Is(err, api.OutcomeUnknown) || errors.Is(err, api.Overloaded)
		if !away || ctx.Err() != nil {
			return reply, err
		}
		if !told {
			notef(stderr, "waiting for the cluster: %v", err)
		}
		sleep(ctx, retryPause)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
