// This file made histories.gob.gz. It runs inside the release; see ../README.md.

package fsm

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/idempotency"
	"github.com/nsd/nsd/internal/membership"
	"github.com/nsd/nsd/internal/state"
)

type recorded struct {
	Start []byte
	Steps []recordedStep
}

type recordedStep struct {
	Term       uint64
	Entry      []byte
	Outcomes   [][]byte
	Hash       string
	RetryBytes int64
	Bytes      int64
}

// TestRecord makes many random histories, and keeps few that together show all
// that any of them shows.
func TestRecord(t *testing.T) {
	var pool []api.Op
	for i := range 5000 {
		pool = append(pool, anOpOf(allOps).Example(i))
	}
	shows := map[uint64]map[string]int{}
	for seed := range uint64(1500) {
		_, shows[seed] = play(t, pool, seed, 120, false)
	}
	var kept []recorded
	var seen []string
	for {
		best := slices.MaxFunc(slices.Sorted(maps.Keys(shows)), func(a, b uint64) int { return len(shows[a]) - len(shows[b]) })
		news := maps.Clone(shows[best])
		if len(news) == 0 {
			break
		}
		h, _ := play(t, pool, best, slices.Max(slices.Collect(maps.Values(news)))+1, true)
		kept = append(kept, h)
		for feature := range news {
			seen = append(seen, feature)
			for _, other := range shows {
				delete(other, feature)
			}
		}
	}
	slices.Sort(seen)
	t.Logf("%d histories show:\n%s", len(kept), strings.Join(seen, "\n"))

	f, err := os.OpenFile(os.Getenv("HISTORIES"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	zipper, _ := gzip.NewWriterLevel(f, gzip.BestCompression)
	must(t, gob.NewEncoder(zipper).Encode(kept))
	must(t, zipper.Close())
	must(t, f.Close())
}

// play returns a history, and the step at which it first shows each feature.
func play(t *testing.T, pool []api.Op, seed uint64, steps int, hash bool) (recorded, map[string]int) {
	var h recorded
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), node: newNode(t), pool: pool}
	g.space = pick(g, "", "", "a")
	if seed%10 != 1 { // or the history has the upgrade
		g.ok(state.Upgrade{Format: 2})
		g.ok(api.PutNamespace{Name: "a"})
		g.ok(api.PutToken{Name: "t", SHA256: strings.Repeat("1", 64), Access: api.WriteAccess, Namespace: "a"})
	} else {
		g.space = ""
	}
	switch seed % 10 {
	case 0: // as after a restore
		for range 40 {
			g.run(g.command())
		}
		g.Skip(pick(g, uint64(0), 2, 1<<31), pick(g, uint64(0), 2))
	case 2, 3: // so that a small quota's margin is soon used up
		for i := range 16 {
			g.run(Command{Namespace: g.space, Ops: []api.Op{api.PutMeta{Key: fmt.Sprint("filler", i), Value: make([]byte, 65<<10-1500)}}})
		}
	}
	h.Start = g.snapshot()
	must(t, g.Restore(bytes.NewReader(h.Start)))
	wallMs, quota := int64(1_800_000_000_000), int64(2<<30)
	shows := map[string]int{}
	for i := range steps {
		show := func(parts ...any) {
			if feature := fmt.Sprintln(parts...); shows[feature] == 0 {
				shows[feature] = max(i, 1)
			}
		}
		header := Header{Term: 2, Checkpoint: g.rarely(), ElapsedMs: pick(g, int64(0), 0, 0, 0, 1, 400, 3000)}
		if g.rarely() {
			header.ElapsedMs = pick(g, int64(api.DefaultRejoinMs), idempotency.KeepMs-1, idempotency.KeepMs, 1200_000, 3600_000)
		}
		if g.rarely() {
			header.Term = 1
		}
		if g.rarely() {
			header.Full = "the disk is full"
		}
		if seed%10 >= 2 && seed%10 <= 5 && i > 20 && g.rarely() {
			quota = pick(g, 1, 1, g.whole().Bytes()+500, 2<<30)
		}
		wallMs += header.ElapsedMs - pick(g, int64(0), 0, 0, 0, 0, 0, 0, 500)
		if header.Format = g.Format(); header.Format == 2 {
			header.WallMs, header.QuotaBytes = wallMs, quota
		}
		var commands []Command
		if header.Format == 1 && i > 40 {
			commands = append(commands, keyed("", state.Upgrade{Format: 2}))
			show("upgrade of a used state")
		}
		for range pick(g, 0, 1, 1, 1, 1, 1, 1, 2) {
			if c := g.command(); c.CheckFormat(header.Format) == nil {
				commands = append(commands, c)
			}
		}
		before, _ := g.home().Job(0)
		room := g.room(quota)
		s := recordedStep{Term: 2, Entry: entryOf(header, commands...)}
		_, outcomes, err := g.Apply(g.Index()+1, s.Term, s.Entry)
		must(t, err)
		after, _ := g.home().Job(0)
		if len(commands) == 0 {
			show("tick", before.State, after.State, after.Generation > before.Generation)
		}
		for j, o := range outcomes {
			s.Outcomes = append(s.Outcomes, o.Encode())
			c := commands[j]
			if o.Err != nil {
				show("refused", wording(o.Err.Error()), c.Asked != nil)
			}
			for k, r := range o.Results {
				name := c.Ops[k].OpName()
				show(name, "keyed", c.Key != "", "replayed", o.Replayed, "failed", r.Err != nil)
				if r.Err != nil {
					show("error", name, wording(r.Err.Error()))
					continue
				}
				show(name, "full", header.Full != "")
				show(name, "room", room)
				if len(commands) == 1 && len(c.Ops) == 1 && before.State != after.State {
					show(name, before.State, after.State)
				}
				for _, field := range fieldsOf(r.Reply) {
					show("reply", name, field)
				}
			}
		}
		if tasks, err := g.home().TaskList(0, "", 0); err == nil {
			for task := range tasks {
				show("task", task.State, wording(task.Message))
			}
		}
		if events, err := g.home().Events(0, 0); err == nil {
			for e := range events {
				show("event", e.Kind, wording(e.Message), e.Output != "")
			}
		}
		if hash {
			s.Hash, s.RetryBytes, s.Bytes = g.View().Hash().Hash[:16], g.live().Retries.Bytes(), g.whole().Bytes()
		}
		h.Steps = append(h.Steps, s)
	}
	return h, shows
}

var (
	particulars = regexp.MustCompile(`"[^"]*"|::1|\b[hm]?[0-9][0-9.]*|: [abcAé](.b)?$`)
	jsonField   = regexp.MustCompile(`"state":"\w+"|"\w+":(true|false|null|0|\[\]|"")?`)
)

func wording(message string) string { return particulars.ReplaceAllString(message, "_") }

func fieldsOf(reply any) []string {
	text, _ := json.Marshal(reply)
	return jsonField.FindAllString(string(text), -1)
}

// A generator mixes the property tests' operations with ones that fit the state,
// and so reach further into a job's life.
type generator struct {
	*rand.Rand
	node
	pool  []api.Op
	sent  []Command
	space string // the namespace of most commands
}

func (g *generator) home() *state.Namespace {
	if n, err := g.whole().Namespace(g.space); err == nil {
		return n
	}
	return g.live()
}

// room says whether a quota is reached, and whether its margin is used up.
func (g *generator) room(quota int64) string {
	t := &tx{all: g.whole(), Namespace: g.home(), quota: quota}
	return fmt.Sprint(t.atQuota() != "", t.pastMargin())
}

func (g *generator) rarely() bool { return g.IntN(16) == 0 }

func pick[T any](g *generator, values ...T) T { return values[g.IntN(len(values))] }

// seldom returns one of values a fifth of the time, and otherwise nil.
func seldom[T any](g *generator, values ...T) *T {
	if g.IntN(5) > 0 {
		return nil
	}
	return new(pick(g, values...))
}

func (g *generator) command() Command {
	if len(g.sent) > 0 && g.IntN(8) == 0 {
		c := pick(g, g.sent[max(0, len(g.sent)-5):]...)
		c.Batch = c.Batch != g.rarely()
		return c
	}
	c := Command{Batch: g.rarely(), Woken: g.rarely(), Caller: pick(g, "10.0.0.7", "::1")}
	if c.Namespace = g.space; g.IntN(24) == 0 {
		c.Namespace = pick(g, "", "a", "b")
	}
	if g.space != "" && g.IntN(3) == 0 {
		c.Owner = "t"
	}
	for range pick(g, 1, 1, 1, 1, 2, 3) {
		op := g.op()
		must(g.t, op.Validate())
		c.Ops = append(c.Ops, op)
	}
	if g.IntN(2) == 0 {
		c.Key, c.Wait = fmt.Sprint("k", len(g.sent)), pick(g, 0, 0, time.Second, api.MaxWait)
		if g.rarely() {
			c.Asked = append(slices.Clone(c.Ops), api.DefineType{})
		}
		g.sent = append(g.sent, c)
	}
	return c
}

func (g *generator) createJob() api.Op {
	return api.CreateJob{
		Name: new(pick(g, "a", "a", "b")), Renew: g.rarely(), Cell: seldom(g, uint32(0), 1), Parent: seldom(g, uint32(0), 1),
		Roles: pick(g, nil, map[string]api.Role{"w": {Min: 1, Max: 3}}, map[string]api.Role{"w": {Min: 2}},
			map[string]api.Role{"w": {Min: 2, Max: 3}}, map[string]api.Role{"a": {Min: 1}, "w": {Min: 1, Max: 2}}),
		TTLMs: seldom(g, int64(500), 9000), SettleMs: seldom(g, int64(0), 400), RejoinMs: seldom(g, int64(1), 3000),
		Ports: seldom(g, api.PortBlock{First: 9000, Count: 1}, api.PortBlock{First: 9000, Count: 10}),
	}
}

// endings are the operations that end the story of a job.
var endings = []string{"abort", "delete_job", "cancel_job", "delete_namespace"}

func (g *generator) op() api.Op {
	job, err := g.home().Job(0)
	switch {
	case err != nil && !g.rarely() && g.Index() < 28 && g.home().NextJob() == 0:
		return g.createJob()
	case g.IntN(4) == 0:
		op := pick(g, g.pool...)
		if name := op.OpName(); name != "upgrade" && (!slices.Contains(endings, name) || g.IntN(3) == 0) {
			return op
		}
	}
	id := pick(g, "m1", "m1", "m2", "m2", "m3", "m4")
	m, _ := g.home().Members.Get(0, id)
	who := membership.Ref{ID: id, Incarnation: max(1, m.Incarnation)}
	generation := max(1, job.Generation)
	if g.rarely() {
		who.Incarnation++
	}
	if g.rarely() {
		generation++
	}
	task := api.Task{Task: g.Uint64N(4), Attempt: 1}
	if running, err := g.home().TaskList(0, api.Running, 0); err == nil && !g.rarely() {
		task = pick(g, append(slices.Collect(running), task)...)
	}
	register := api.Register{
		ID: id, Host: pick(g, "", "h1", "h1", "h2"), IP: pick(g, "", "10.0.0.9"), PID: pick(g, uint32(0), 7), Replace: g.IntN(3) == 0,
		Role: seldom(g, "w", "a"), Slots: seldom(g, uint32(2)), Rank: seldom(g, uint32(0), 1, 2), Data: seldom(g, "", "é"),
	}
	if len(job.Roles) > 1 && !g.rarely() {
		register.Role = new(pick(g, "w", "a"))
	}
	again := api.Register{ID: id, Incarnation: who.Incarnation, Data: register.Data}
	changed := register
	changed.Incarnation, changed.Replace = who.Incarnation, false
	group := api.JoinGroup{Group: "g", ID: id, Incarnation: pick(g, 0, who.Incarnation)}
	arrive := api.Arrive{Name: pick(g, "b", "b", "c"), Member: id, Incarnation: who.Incarnation, Generation: generation}
	claim := api.ClaimTasks{Member: id, Incarnation: who.Incarnation, Max: seldom(g, uint32(3)), Holding: pick(g, nil, nil, []uint64{}, []uint64{task.Task})}
	claim.SkipFailed, claim.Ahead = g.IntN(2) == 0, g.IntN(4) == 0
	failure := &api.Failure{Rank: m.Rank, Host: "h1", Message: "exit 1"}
	scope, key := pick(g, nil, new(uint32(0))), pick(g, "a", "a/b")
	return pick[api.Op](g,
		g.createJob(), register, register, register, register, register, again, again, again, changed,
		api.Unregister{ID: id, Incarnation: group.Incarnation, Done: g.IntN(2) == 0},
		api.Reform{Generation: generation, Failure: pick(g, nil, &api.Failure{Rank: m.Rank, Host: "h1", Message: "exit 1"})},
		state.Silence{Members: []state.Silent{{Who: who, ForMs: pick(g, job.TTLMs, job.TTLMs, job.TTLMs-1)}}}, state.Heard(who),
		pick[api.Op](g,
			api.Reform{Generation: generation, Failure: failure, Member: id, Output: pick(g, "", "o")},
			api.AddOutput{Generation: generation, Member: id, Host: "h1", Rank: m.Rank, Message: "exit 2", Output: "o"},
			api.Unregister{ID: id, Incarnation: group.Incarnation, Reason: "killed"},
			api.Exclude{Name: pick(g, id, "h1", "h2"), Undo: g.IntN(3) == 0}),
		pick[api.Op](g,
			api.RetryTask{Task: task.Task}, api.CancelTask{Task: task.Task, State: pick(g, api.Pending, api.Running, api.Dead)},
			api.PruneJobs{OlderThanMs: new(pick(g, int64(0), 400, 3000)), WithTasks: g.IntN(2) == 0, DryRun: g.IntN(4) > 0},
			api.PutNamespace{Name: cmp.Or(g.space, api.DefaultNamespace), QuotaBytes: new(pick(g, 0, 0, 1, g.home().Bytes()+500))},
			pick[api.Op](g, again, again, api.Abort{Generation: generation, Failure: failure, Member: id, Output: "o"})),
		group, api.LeaveGroup(group), arrive, arrive, arrive, api.DeleteBarrier{Name: "b"},
		api.PutMeta{Job: new(uint32(0)), Key: key, Value: []byte("9223372036854775807"), Owner: id, Incarnation: who.Incarnation},
		pick[api.Op](g,
			api.PutMeta{Job: scope, Key: key, Value: []byte("1"), IfVersion: new(g.Uint64N(4))},
			api.PutMeta{Job: scope, Key: key, IfExists: true},
			api.AddMeta{Job: scope, Key: key, Add: pick(g, int64(1), -1)},
			api.DeleteMeta{Job: scope, Key: key, IfExists: true},
			api.CreateCell{Site: "lab", Resource: key}),
		api.SubmitTasks{Tasks: []api.NewTask{{Payload: []byte("p"), Name: seldom(g, "n")}, {MaxAttempts: new(uint32(1))}}},
		claim, claim, claim,
		api.CompleteTask{Task: task.Task, Attempt: max(1, task.Attempt), Result: pick(g, nil, []byte("ok"))},
		api.FailTask{Task: task.Task, Attempt: max(1, task.Attempt), Message: pick(g, "", "exit 1")},
		api.RejectTask{Task: task.Task, Attempt: max(1, task.Attempt)},
	)
}
