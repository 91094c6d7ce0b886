package run

import (
	"context"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/lazy"
	"github.com/nsd/nsd/internal/retry"
)

// causeWait is how long a rank may take from closing its connections to its exit.
const causeWait = 5 * time.Second

var (
	// brokenConnection matches what Gloo, NCCL and PyTorch's store say when a peer has gone.
	brokenConnection = lazy.Regexp(
		`Connection (closed|reset) by (remote )?peer|(\]:\d+|DistNetworkError): Broken pipe|remote process exited|Connection was likely closed`)
	// warning matches those of Python, and of the logs of PyTorch and JAX.
	warning = lazy.Regexp(`(?i:warning)|\[W[\d ]|^(\S+ )?W\d{4} `)
	// aftermath matches what Python prints before a traceback that follows from an earlier one.
	aftermath = lazy.Regexp(`During handling of the above|The above exception was|Exception ignored|Exception in thread`)
)

// lostAPeer reports whether a rank has failed of a broken connection. One that it has
// only warned of, or has outlived to fail of something else, does not count.
func lostAPeer(stderr string) (lost bool) {
	follows := false
	for line := range strings.Lines(stderr) {
		switch {
		case strings.Contains(line, "Traceback (most recent call last)"):
			lost, follows = lost && follows, false
		case aftermath().MatchString(line):
			follows = true
		case brokenConnection().MatchString(line) && !warning().MatchString(line):
			lost = true
		}
	}
	return lost
}

// awaitCause holds back the failure of a rank that has only lost a peer. A peer that
// cleans up before it exits is often the later of the two, and it has the traceback that matters.
func (g *Generation) awaitCause() {
	wait := causeWait
	if stall := g.Spec.StallTimeout; stall > 0 { // the wait must not pass for a stall
		wait = min(wait, stall/2)
	}
	if g.Member.WorldSize > 1 {
		select {
		case <-g.stopped.Done():
		case <-time.After(wait):
		}
	}
}

// WhyFailed says why a job has failed.
func WhyFailed(ctx context.Context, cl *client.Client, failed api.Job) string {
	return (&job{Job: failed, client: cl}).whyFailed(ctx).Cause()
}

// whyFailed allows for this: the node that ends a job may have seen only the broken
// connection to one that was lost. So if the job ran out of restarts, it waits,
// for about a ttl at most, until every node has left or is known to be lost.
func (j *job) whyFailed(ctx context.Context) *Outcome {
	o := j.lookUp(ctx, Outcome{Message: j.AbortMessage})
	if limit := o.MaxRestarts; limit != nil {
		j.awaitEmpty(ctx)
		last := j.lastFailure()
		if last.MaxRestarts = limit; last.Cause() != o.Cause() && last.Message != j.AbortMessage {
			o = last
		}
	}
	o.Job = j.spec.Job
	return &o
}

func (j *job) awaitEmpty(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, j.ttl()+evictionMargin)
	defer cancel()
	for pause := time.Duration(0); j.Alive > 0; pause = min(2*pause+5*time.Millisecond, time.Second) {
		retry.Sleep(ctx, pause) // a closed job holds no wait
		latest, err := j.client.Job(ctx, j.id())
		if err != nil {
			return
		}
		j.Job = latest
	}
}
