package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A workload is one use of a cluster that goes on through a rolling upgrade. To put
// a feature through the upgrade, add one to [workloads].
type workload struct {
	// round does a little work and checks it. Rounds follow one another, from 0.
	round func(ctx context.Context, i int) error
	// finish, if not nil, checks what so many rounds have left.
	finish func(rounds int)
}

var workloads = map[string]func(scene) workload{
	"tags":         tagWorkload,
	"counter":      counterWorkload,
	"members":      memberWorkload,
	"released CLI": cliWorkload,
	"job":          jobWorkload,
	"sweep":        sweepWorkload,
}

// A scene is what a workload runs in.
type scene struct {
	t               *testing.T
	cluster         *testcluster.Cluster
	client          *client.Client
	released, today version
}

// A load runs all workloads. Any error fails the test.
type load struct {
	t      *testing.T
	rounds map[string]*atomic.Int64
	stop   func()
	finish []func()
}

func startLoad(s scene) *load {
	l := &load{t: s.t, rounds: map[string]*atomic.Int64{}}
	var running sync.WaitGroup
	var stopping atomic.Bool
	l.stop = func() { stopping.Store(true); running.Wait() }
	defer s.t.Cleanup(l.stop) // before the workloads' own
	for name, start := range workloads {
		w, rounds := start(s), new(atomic.Int64)
		l.rounds[name] = rounds
		if w.finish != nil {
			l.finish = append(l.finish, func() { w.finish(int(rounds.Load())) })
		}
		running.Go(func() {
			for pace := time.Tick(10 * time.Millisecond); !stopping.Load(); <-pace {
				ctx, cancel := context.WithTimeout(s.t.Context(), testcluster.Patience)
				err := w.round(ctx, int(rounds.Load()))
				if cancel(); err != nil {
					if s.t.Context().Err() == nil {
						s.t.Errorf("%s, in round %d: %v", name, rounds.Load(), err)
					}
					return
				}
				rounds.Add(1)
			}
		})
	}
	return l
}

// progress waits until each workload has done a whole round that began after the call.
func (l *load) progress() {
	l.t.Helper()
	goals := map[string]int64{}
	for name, rounds := range l.rounds {
		goals[name] = rounds.Load() + 2
	}
	testcluster.Eventually(l.t, "the load to make progress", func() error {
		if l.t.Failed() {
			l.t.FailNow()
		}
		for name, goal := range goals {
			if l.rounds[name].Load() < goal {
				return fmt.Errorf("%s has made none", name)
			}
		}
		return nil
	})
}

// end stops the load, and checks what it has left.
func (l *load) end() {
	if l.stop(); l.t.Failed() {
		return
	}
	for _, finish := range l.finish {
		finish()
	}
}

func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %v, and should be %v", what, got, want)
	}
	return nil
}

// No tag is given twice, lost or skipped.
func tagWorkload(s scene) workload {
	return workload{round: func(ctx context.Context, i int) error {
		tag, err := s.client.NewTag(ctx)
		return cmp.Or(err, expect("the tag", int(tag), api.FirstTag+i))
	}}
}

// A write that is retried counts once.
func counterWorkload(s scene) workload {
	return workload{round: func(ctx context.Context, i int) error {
		counter, err := s.client.Meta().Add(ctx, "count", 1)
		return cmp.Or(err, expect("the count", int(counter.Value), i+1))
	}}
}

// Each round is the whole life of a job, whose replies are stored for retries.
func memberWorkload(s scene) workload {
	return workload{round: func(ctx context.Context, i int) error {
		job, err := s.client.CreateJob(ctx, api.CreateJob{Name: new("brief"), Renew: true, Roles: map[string]api.Role{"w": {Min: 1}}})
		if err != nil {
			return err
		}
		if _, err := s.client.Register(ctx, api.Register{Job: job.Job, ID: "m"}); err != nil {
			return err
		}
		if _, err := s.client.Abort(ctx, job.Job, "enough"); err != nil || i%2 == 0 {
			return err
		}
		return s.client.DeleteJob(ctx, job.Job, true)
	}}
}

func cliWorkload(s scene) workload {
	return workload{round: func(_ context.Context, i int) error {
		count, err := s.released.nsd(s.cluster, "meta", "add", "calls", "1")
		return cmp.Or(err, expect("the count", count, fmt.Sprintln(i+1)))
	}}
}

// rank runs until a file tells it how to end. It notes each start in another.
const rank = `echo "$NSD_GENERATION" >>"$0.starts"
until [ -e "$0.$NSD_GENERATION" ]; do sleep 0.05; done
echo "ending as told" >&2
exit "$(cat "$0.$NSD_GENERATION")"`

// One job has a launcher of each version. Their ranks take turns to fail, and nothing
// else may restart it.
func jobWorkload(s scene) workload {
	dir := s.t.TempDir()
	files := []string{filepath.Join(dir, "released"), filepath.Join(dir, "today")}
	var waits []func()
	for i, v := range []version{s.released, s.today} {
		waits = append(waits, s.background(v, "run", "--job", "train", "--nodes", "2", "--ttl", "1m", "--max-restarts", "100000",
			"--", "sh", "-c", rank, files[i]))
	}
	started := func(generation int) error {
		for _, file := range files {
			starts, _ := os.ReadFile(file + ".starts") // there is none at first
			if err := expect("the number of starts", strings.Count(string(starts), "\n"), generation); err != nil {
				return err
			}
		}
		return nil
	}
	tell := func(file string, generation int, code string) error {
		return cmp.Or(os.WriteFile(file, []byte(code), 0o600), os.Rename(file, fmt.Sprint(file, ".", generation)))
	}
	testcluster.Eventually(s.t, "the job to start", func() error { return started(1) })
	return workload{
		round: func(ctx context.Context, i int) error {
			if err := tell(files[i%2], i+1, "3"); err != nil {
				return err
			}
			for pace := time.Tick(10 * time.Millisecond); started(i+2) != nil && ctx.Err() == nil; {
				<-pace
			}
			return started(i + 2)
		},
		finish: func(rounds int) {
			must(s.t, cmp.Or(tell(files[0], rounds+1, "0"), tell(files[1], rounds+1, "0")))
			for _, wait := range waits {
				wait()
			}
			job, err := s.client.JobByName(s.t.Context(), "train")
			must(s.t, cmp.Or(err, expect("the job", job.State, api.Finished), expect("its restarts", int(job.Restarts), rounds)))
		},
	}
}

// One sweep has a worker of each version. Odd tasks fail once, and no other attempt is lost.
func sweepWorkload(s scene) workload {
	job, err := s.client.CreateJob(s.t.Context(), api.CreateJob{Name: new("sweep"), TTLMs: new(int64(60_000))})
	must(s.t, err)
	var waits []func()
	for _, v := range []version{s.released, s.today} {
		waits = append(waits, s.background(v, "work", "--job", "sweep", "--",
			"sh", "-c", `[ "$NSD_ATTEMPT" -gt $(($0 % 2)) ] && printf %s "$0"`, "{}"))
	}
	return workload{
		round: func(ctx context.Context, i int) error {
			payload := fmt.Sprint(i)
			ids, err := s.client.Submit(ctx, job.Job, []api.NewTask{{Payload: []byte(payload)}})
			if err != nil {
				return err
			}
			task, err := s.client.Task(ctx, job.Job, ids[0], client.Wait(testcluster.Patience))
			return cmp.Or(err, expect("the task", int(task.Task), i), expect("its result", string(task.Result), payload),
				expect("its attempt", int(task.Attempt), 1+i%2))
		},
		finish: func(rounds int) {
			queue, err := s.client.Drain(s.t.Context(), job.Job)
			must(s.t, cmp.Or(err, expect("the number of done tasks", int(queue.Done), rounds)))
			for _, wait := range waits {
				wait()
			}
		},
	}
}

// background starts a command. wait fails the test unless that exits with 0.
func (s scene) background(v version, args ...string) (wait func()) {
	var log strings.Builder
	cmd := v.command(s.cluster, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &log, &log, time.Second
	must(s.t, cmd.Start())
	exited := sync.OnceValue(cmd.Wait)
	kill := func() { _ = cmd.Process.Kill() } // fails only if it has ended
	s.t.Cleanup(func() {
		kill()
		if err := exited(); s.t.Failed() {
			s.t.Logf("%v ended with %v:\n%s", cmd, err, log.String()[max(0, log.Len()-4000):])
		}
	})
	return func() {
		defer time.AfterFunc(testcluster.Patience, kill).Stop()
		must(s.t, exited())
	}
}
