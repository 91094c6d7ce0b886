package faults

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const workerCount = 3

// tasks is the workload of one queue. Its workers are replaced and time out with
// tasks in hand, and many attempts are ended twice.
type tasks struct {
	job     uint32
	workers [workerCount]atomic.Uint64 // incarnations
	held    chan api.Attempt
	serial  atomic.Int64 // makes each payload and result unique
	recent  atomic.Uint64

	submits, claims, completes, reads journal[taskCall]
	done, late, again                 coverageCounter
}

// A taskCall is a call that acted or, if its span is open, may have.
type taskCall struct {
	span
	task, attempt uint64
	text          string // the payload or, in a complete or a read, the result
}

func (c taskCall) String() string {
	return fmt.Sprintf("task %d, attempt %d, %q (%v)", c.task, c.attempt, c.text, c.span)
}

func newTasks(c *caller) *tasks {
	return &tasks{job: createJob(c, api.CreateJob{TTLMs: new(memberTTL.Milliseconds())}), held: make(chan api.Attempt, 64)}
}

func (w *tasks) unique() (text, encoded string) {
	text = fmt.Sprint(w.serial.Add(1))
	return text, base64.StdEncoding.EncodeToString([]byte(text))
}

func (w *tasks) write(c *caller) {
	switch n := c.rand.IntN(10); {
	case n < 2:
		w.submit(c)
	case n < 5:
		w.claim(c)
	default:
		select {
		case a := <-w.held:
			w.end(c, a)
		default:
		}
	}
}

func (w *tasks) submit(c *caller) {
	payload, encoded := w.unique()
	r := call(c, inJob("submit", http.MethodPost, w.job, "/tasks").with(`{"tasks":[{"payload":%q}]}`, encoded),
		func(ctx context.Context, cl *client.Client) (api.TaskIDs, error) {
			ids, err := cl.Submit(ctx, w.job, []api.NewTask{{Payload: []byte(payload)}})
			return api.TaskIDs{Tasks: ids}, err
		})
	switch r.outcome {
	case answered:
		w.submits.add(taskCall{span: r.span, task: r.reply.Tasks[0], text: payload})
	case unknown:
		w.submits.add(taskCall{span: r.span, text: payload})
	}
}

func (w *tasks) claim(c *caller) {
	i := c.rand.IntN(workerCount)
	worker, id := &w.workers[i], fmt.Sprint("w", i)
	incarnation := worker.Load()
	if incarnation == 0 || c.rand.IntN(20) == 0 {
		req := inJob("register worker", http.MethodPut, w.job, "/members/"+id, api.Fenced)
		worker.Store(call[api.Member](c, req.with(`{"replace":true}`), nil).reply.Incarnation)
		return
	}
	req := inJob("claim", http.MethodPost, w.job, "/tasks/claim"+pick(c.rand, "", "?wait=10ms"), api.Fenced)
	r := call[api.Claim](c, req.with(`{"member":%q,"incarnation":%d,"max":2}`, id, incarnation), nil)
	if errors.Is(r.err, api.Fenced) {
		worker.CompareAndSwap(incarnation, 0)
	}
	for _, a := range r.reply.Tasks {
		w.claims.add(taskCall{r.span, a.Task, a.Attempt, string(a.Payload)})
		if w.hold(a); a.Attempt > 1 {
			w.again.Add(1)
		}
	}
}

// hold drops the attempt if too many are held, as a worker might.
func (w *tasks) hold(a api.Attempt) {
	select {
	case w.held <- a:
	default:
	}
}

func (w *tasks) end(c *caller, a api.Attempt) {
	if c.rand.IntN(3) == 0 {
		w.hold(a)
	}
	verb := pick(c.rand, "complete", "complete", "complete", "fail", "reject")
	req := inJob(verb, http.MethodPost, w.job, fmt.Sprint("/tasks/", a.Task, "/", verb), api.Fenced)
	if verb != "complete" {
		call[api.TaskStatus](c, req.with(`{"attempt":%d}`, a.Attempt), nil)
		return
	}
	result, encoded := w.unique()
	r := call(c, req.with(`{"attempt":%d,"result":%q}`, a.Attempt, encoded),
		func(ctx context.Context, cl *client.Client) (api.TaskStatus, error) {
			return cl.Complete(ctx, w.job, a, []byte(result))
		})
	if r.err == nil || r.outcome == unknown {
		w.completes.add(taskCall{r.span, a.Task, a.Attempt, result})
	}
	if r.err == nil {
		w.done.Add(1)
		w.recent.Store(a.Task)
	} else if r.outcome == answered {
		w.late.Add(1)
	}
}

// read asks for the task that was completed last, which a node that is behind would not know.
func (w *tasks) read(c *caller) {
	id := w.recent.Load()
	r := call[api.Task](c, inJob("get task", http.MethodGet, w.job, fmt.Sprint("/tasks/", id), api.NotFound), nil)
	if r.outcome == answered {
		w.reads.add(taskCall{r.span, id, r.reply.Attempt, string(r.reply.Result)})
	}
}

func (w *tasks) checkCoverage() error {
	return cmp.Or(w.done.need("a result"), w.late.need("a fenced complete"), w.again.need("a second attempt"))
}

func (w *tasks) check(c *caller) error {
	testcluster.Eventually(c.load.t, "the silent workers' tasks to go back", func() error {
		var q api.Queue
		if err := c.send(inJob("", http.MethodGet, w.job, "/queue"), &q); err != nil || q.Running == 0 {
			return err
		}
		return fmt.Errorf("the queue is %+v", q)
	})
	final, err := listAll[api.Task](c, fmt.Sprint("/v1/jobs/", w.job, "/tasks"))
	if err != nil {
		return err
	}
	if err := cmp.Or(checkSubmits(final, w.submits.entries), checkClaims(final, w.claims.entries)); err != nil {
		return err
	}
	return checkResults(final, w.completes.entries, w.reads.entries)
}

// checkSubmits finds a task that was lost, or that no submit of its own explains.
func checkSubmits(final []api.Task, submits []taskCall) error {
	unused := map[string]bool{}
	for _, s := range submits {
		if unused[s.text] = true; !s.open() && (s.task >= uint64(len(final)) || string(final[s.task].Payload) != s.text) {
			return fmt.Errorf("a submit was lost: %v", s)
		}
	}
	for i, task := range final {
		if task.Task != uint64(i) || !unused[string(task.Payload)] {
			return fmt.Errorf("%+v, at %d in the list, is out of place, or its submit acted twice or was refused", task, i)
		}
		delete(unused, string(task.Payload))
	}
	return nil
}

// checkClaims finds an attempt that was handed out twice, or then forgotten.
func checkClaims(final []api.Task, claims []taskCall) error {
	given := map[[2]uint64]taskCall{}
	for _, c := range claims {
		if first, twice := given[[2]uint64{c.task, c.attempt}]; twice {
			return fmt.Errorf("an attempt was given twice: %v and %v", first, c)
		}
		if c.task >= uint64(len(final)) || string(final[c.task].Payload) != c.text || final[c.task].Attempt < c.attempt {
			return fmt.Errorf("a claim was lost: %v", c)
		}
		given[[2]uint64{c.task, c.attempt}] = c
	}
	return nil
}

// checkResults finds a result that changed, was lost, or came from a refused complete.
func checkResults(final []api.Task, completes, reads []taskCall) error {
	byTask := map[uint64][]taskCall{}
	for _, c := range completes {
		byTask[c.task] = append(byTask[c.task], c)
	}
	for _, task := range final {
		recorded := func(c taskCall) bool { return c.attempt == task.Attempt && c.text == string(task.Result) }
		if task.State == api.Done && !slices.ContainsFunc(byTask[task.Task], recorded) {
			return fmt.Errorf("no complete explains %+v:%s", task, lines(byTask[task.Task]))
		}
		for _, c := range byTask[task.Task] {
			if !c.open() && (task.State != api.Done || task.Attempt != c.attempt) {
				return fmt.Errorf("a result was lost: %v was acknowledged, and the task ends as %+v", c, task)
			}
		}
	}
	for _, r := range reads {
		done := slices.ContainsFunc(byTask[r.task], func(c taskCall) bool { return c.end < r.begin })
		if (done || r.text != "") && r.text != string(final[r.task].Result) {
			return fmt.Errorf("a result changed, or was not shown: %v, and the task ends as %+v", r, final[r.task])
		}
	}
	return nil
}
