package transport

import (
	"cmp"
	"errors"
	"iter"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/notify"
)

type taskRef struct {
	jobRef
	Task uint64 `json:"task" in:"path"`
}

func (p taskRef) topic() notify.Topic { return notify.Task(p.Job, p.Task) }

func (p taskRef) get(s *state.Namespace) (api.Task, bool, error) {
	task, err := s.Task(p.Job, p.Task)
	return task, err != nil || task.State == api.Done || task.State == api.Dead, err
}

type taskFilter struct {
	jobRef
	State api.TaskState `json:"state" in:"query"`
}

func listTasks(s *state.Namespace, f taskFilter, from uint64) (iter.Seq[api.Task], error) {
	return s.TaskList(f.Job, f.State, from)
}

type queueQuery struct {
	jobRef
	After *uint64 `json:"after" in:"query"`
}

func (p queueQuery) topic() notify.Topic { return notify.Queue(p.Job) }

func (p queueQuery) get(s *state.Namespace) (api.Queue, bool, error) {
	q, err := s.Queue(p.Job)
	return q, q.Settled() && (p.After == nil || q.Done+q.Dead > *p.After || *p.After == 0 && q.Begun()), err
}

// noSpacePause holds back a claim that a quota refused, since its worker asks again at once.
const noSpacePause = time.Second

// A claimant is a worker's request for tasks.
type claimant struct {
	*call
	op    api.ClaimTasks
	wait  time.Duration
	reply api.Claim
	skips bool // the queue has pending tasks, but none for this claim
}

// claim goes to the leader at once, which is the member's heartbeat, and all that
// a busy queue needs. From then on it goes only when this node sees a task for it.
func claim(c *call, op api.ClaimTasks, limit time.Duration) (api.Claim, error) {
	cl := &claimant{call: c, op: op, wait: limit}
	err := cl.run()
	if err == nil && cl.reply.NoSpace != "" && limit > 0 {
		_, err = c.block(patience{Wait: min(limit, noSpacePause)}, func(w *wait) (bool, error) { return false, c.sleep(w, nil, nil) })
	}
	return cl.reply, err
}

func (cl *claimant) run() error {
	done, err := cl.try()
	if done || err != nil || cl.wait == 0 {
		return err
	}
	cl.woken = true
	if done, err = cl.block(patience{Wait: cl.wait}, cl.waitForTask); done || err != nil {
		return err
	}
	if err := cl.catchUp(false); err != nil {
		return err
	}
	work, err := cl.look()
	if work {
		_, err = cl.try()
	}
	return err
}

// try submits the claim, and reports whether its reply ends a wait.
func (cl *claimant) try() (done bool, err error) {
	if cl.r.Context().Err() != nil {
		return false, errGone // its tasks would be stranded until its ttl
	}
	var replayed bool // so the key is spent, and can claim nothing more
	cl.reply, replayed, err = commit[api.Claim](cl.call, cl.op, cl.wait)
	done = len(cl.reply.Tasks) > 0 || cl.reply.Shutdown || replayed
	cl.submitted = done || errors.Is(err, api.OutcomeUnknown) // an empty claim applied nothing
	// Only the worker knows when it has more room, so such a claim does not wait.
	return done || cl.reply.NoSpace != "" || cl.reply.NoRoom, err
}

// look reports whether this node sees a task for the claim, or a reply under its
// key. If not, it sets the reply.
func (cl *claimant) look() (work bool, err error) {
	op := cl.op
	op.Holding = nil              // what it did not hold went back on arrival
	key, _ := cl.idempotencyKey() // the first try has checked it
	missing := cl.read(func(s *state.Namespace) {
		cl.reply, work, err = s.WouldClaim(op, key)
		work = work || cl.reply.NoRoom
		cl.skips = !work && s.Tasks.Claimable(op.Job) > 0
	})
	return work, cmp.Or(missing, err)
}

// waitForTask stays in the job's wait queue until there is a task to try for, or a reason to leave.
func (cl *claimant) waitForTask(w *wait) (done bool, err error) {
	woken, leave := cl.store.WatchWork(cl.namespace, cl.op.Job)
	gone, stop := cl.store.Watch(notify.Member(cl.op.Job, cl.op.Member)) // a job that ends wakes all workers
	defer stop()

	work, err := cl.look()
	if cl.skips && !cl.reply.Shutdown {
		leave()
		return false, cl.waitOutsideQueue(w)
	}
	if !work && err == nil && !cl.reply.Shutdown {
		if err = cl.sleep(w, gone, woken); err == nil && !w.timeUp {
			work, err = cl.look()
		}
	}
	if !work {
		leave()
		return cl.reply.Shutdown && err == nil, err
	}

	// To leave is to wake the next worker if a task seems left over, and to a
	// follower one does until it has caught up with the claim that took it.
	if done, err = cl.try(); done || err != nil {
		go func(s *Server) {
			_ = s.backend.Sync(s.stopping) // at worst, one more is woken for nothing
			leave()
		}(cl.Server)
		return done, err
	}
	defer leave()
	return false, cl.backend.Sync(w.ctx)
}

// waitOutsideQueue waits for any change while the claim skips every pending task. In the
// wait queue, two such claims would pass their turn to each other without end.
func (cl *claimant) waitOutsideQueue(w *wait) error {
	changed, stop := cl.store.Watch(notify.Tasks(cl.op.Job), notify.Job(cl.op.Job), notify.Member(cl.op.Job, cl.op.Member))
	defer stop()
	if _, err := cl.look(); err != nil || !cl.skips || cl.reply.Shutdown {
		return err
	}
	return cl.sleep(w, changed, nil)
}
