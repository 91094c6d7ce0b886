//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// measureClaims sets a claim in a long queue against one in a queue of a hundredth.
func (b *bench) measureClaims(ctx context.Context) error {
	const work = "a claim behind tasks that are too large"
	lengths := []int{max(b.names/100, 10), b.names}
	rows := []key{{work, whole(lengths[0]) + " tasks"}, {work, whole(lengths[1]) + " tasks"}}
	if b.addTarget(rows[1], 3, rows[0]); !b.wants(rows...) {
		return nil
	}
	return b.withCluster(ctx, b.contenders[0], func(c *cluster) error {
		cl, err := nsdClient(c)
		if err != nil {
			return err
		}
		defer cl.Close()
		claims := make([]api.ClaimTasks, len(rows))
		for i, length := range lengths {
			if claims[i], err = sizedQueue(ctx, cl, length); err != nil {
				return err
			}
		}
		if err := sleep(ctx, b.settle); err != nil {
			return err
		}
		for range b.rounds {
			for i, k := range rows {
				ms, err := medianClaimMs(ctx, cl, claims[i])
				if err != nil {
					return fmt.Errorf("%s: %w", k, err)
				}
				b.record(k, milliseconds, sample{Value: ms})
			}
		}
		return nil
	})
}

// sizedQueue makes a job with tasks of eight sizes, and returns a claim that only the later half of
// them fit. It holds nothing, so each use hands back the task of the last.
func sizedQueue(ctx context.Context, cl *client.Client, length int) (api.ClaimTasks, error) {
	job, err := cl.CreateJob(ctx, api.CreateJob{TTLMs: new(int64(3_600_000))})
	if err != nil {
		return api.ClaimTasks{}, err
	}
	tasks := make([]api.NewTask, length)
	for i := range tasks {
		tasks[i] = api.NewTask{Payload: []byte("x"), Needs: &api.Resources{GPUs: uint32(1 + i%4 + 4*(2*i/length))}}
	}
	slices.Reverse(tasks)
	_, errSubmit := cl.Submit(ctx, job.Job, tasks)
	member, err := cl.Register(ctx, api.Register{Job: job.Job, ID: "w"})
	return api.ClaimTasks{
		Job: job.Job, Member: member.ID, Incarnation: member.Incarnation, Holding: []uint64{}, Capacity: &api.Resources{GPUs: 4},
	}, cmp.Or(errSubmit, err)
}

func medianClaimMs(ctx context.Context, cl *client.Client, op api.ClaimTasks) (float64, error) {
	times := make([]float64, 200)
	for i := range times {
		took, err := timed(func() error {
			claim, err := cl.Claim(ctx, op)
			if err == nil && (len(claim.Tasks) != 1 || !op.Capacity.Covers(*claim.Tasks[0].Needs)) {
				return fmt.Errorf("the claim got %+v", claim)
			}
			return err
		})
		if err != nil {
			return 0, err
		}
		times[i] = took.ms()
	}
	return median(times), nil
}
