package launch

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// persistent is a program that runs a script for each task, with the payload in $p.
func persistent(script string) string {
	return `answer() { printf '%s %d\n%s' $1 ${#2} "$2" >&4; }
		while echo ready >&4 && read -r task attempt bytes <&3; do p=$(head -c $bytes <&3); ` + script + `
		done`
}

func TestTheManualsPersistentProgram(t *testing.T) {
	r := newFixture(t, 1)
	r.write("upper.sh", read("../../examples/upper.sh"))
	r.start("submit --job j one", "", "zwölf two").exits(0)
	r.start("work --job j --until-empty --persistent -- sh upper.sh").exits(0)
	r.equal("the results", r.start("results --job j").exits(0), "ONE\nZWöLF TWO\n")
}

func TestAPersistentProgramStartsOnceAndEachTaskHasItsLog(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j a b c d e f").exits(0)
	p := r.start("work --job j --gpus 3,5 --log-dir logs --until-empty --persistent -- sh -c",
		`echo $NSD_SLOT >>starts; echo loading; `+
			persistent(`echo "out $p"; printf "err $p" >&2; answer done "$task $attempt $p $0 $((3 + 2*NSD_SLOT - CUDA_VISIBLE_DEVICES))"`)+
			`; echo $NSD_SLOT >>ends`, "{}")
	p.exits(0)
	p.says(`^\[slot \d] loading$`)
	var want strings.Builder
	for task, payload := range "abcdef" {
		fmt.Fprintf(&want, "%d 1 %c {} 0\n", task, payload)
		for _, stream := range []string{"out", "err"} {
			p.says(fmt.Sprintf(`^\[task %d] %s %c$`, task, stream, payload))
			log := read(filepath.Join(r.dir, fmt.Sprintf("logs/0/%d.1.%s", task, stream)))
			r.equal("a log", strings.TrimSpace(log), fmt.Sprintf("%s %c", stream, payload))
		}
	}
	r.equal("the results", r.start("results --job j").exits(0), want.String())
	starts := read(filepath.Join(r.dir, "starts"))
	r.equal("no slot starts twice", strings.Count(starts, "0") <= 1 && strings.Count(starts, "1") <= 1, true)
	r.equal("the programs that saw their input end", len(read(filepath.Join(r.dir, "ends"))), len(starts))
}

func TestAPersistentProgramThatGoesWrongCostsOnlyItsTask(t *testing.T) {
	r := newFixture(t, 1)
	cases := []struct{ script, message string }{
		{`echo cause >&2; exit 3`, "exit status 3; stderr: cause"},
		{`exit 0`, "exited with 0, and left no whole answer"},
		{`printf 'done 9\nshort' >&4; exit 0`, "exited with 0, and left no whole answer"},
		{`answer failed 'loss is NaN'`, "the program failed it: loss is NaN"},
		{`echo done 0`, "has not answered this one; an answer goes to descriptor 4"},
		{`echo epoch 1 >&4`, `wrote "epoch 1" to descriptor 4`},
		{`echo done -1 >&4`, `wrote "done -1" to descriptor 4`},
		{`head -c 9000 /dev/zero >&4`, `wrote "\x00\x00`},
		{`answer done ok; exit 0`, ""},
		{`answer done ok; echo more >&4`, ""},
		{`answer done "$(head -c 300000 /dev/zero | tr '\0' x)"`, ""},
	}
	var payloads []string
	for _, c := range cases {
		payloads = append(payloads, c.script, "answer done ok")
	}
	r.start("submit --job j --max-attempts 1", payloads...).exits(0)
	r.start("work --job j --until-empty --persistent -- sh -c", persistent(`eval "$p"`)).exits(0)
	for i, c := range cases {
		task := r.task(uint64(2 * i))
		if (task.State == api.Done) != (c.message == "") || !strings.Contains(task.Message, c.message) {
			t.Errorf("%s: the task is %s, with %q; want the message %q", c.script, task.State, task.Message, c.message)
		}
		r.equal("the task after "+c.script, string(r.task(uint64(2*i+1)).Result), "ok")
	}
}

func TestAPersistentProgramThatNeverAnswersTimesOut(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 600 0").exits(0)
	r.start("work --job j --task-timeout 3s --until-empty --persistent -- sh -c", persistent(`sleep $p; answer done ok`)).exits(0)
	r.equal("the first timed out", strings.Contains(r.task(0).Message, "timed out after 3s, waiting for the program on descriptor 4"), true)
	r.equal("the second", string(r.task(1).Result), "ok")
}

func TestAProgramThatIsNeverReadySpendsNoAttempt(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 x").exits(0)
	for script, cause := range map[string]string{
		"exit 3":                "exit status 3",
		"echo ready; sleep 600": "timed out after 3s",
		"echo hello >&4":        `the program wrote "hello"`,
	} {
		p := r.start("work --job j --task-timeout 3s --persistent -- sh -c", script)
		p.exits(1)
		p.says("never ready: " + cause + `.*"ready" on descriptor 4`)
		r.unspent(0)
	}
}

func TestAPersistentProgramIsStoppedAsATaskIs(t *testing.T) {
	r := newFixture(t, 1)
	r.start("submit --job j --max-attempts 1 canceled stopped").exits(0)
	p := r.start("work --job j --persistent -- sh -c",
		`trap 'echo saved $p >&2; answer done half; exit' TERM; `+persistent(`echo $$ >$p; sleep 600 & wait`))
	program := testcluster.AwaitPid(t, r.dir, "canceled")
	r.start("queue cancel j 0").exits(0)
	testcluster.AwaitDeath(t, program)
	testcluster.AwaitPid(t, r.dir, "stopped")
	p.signal(syscall.SIGTERM)
	p.exits(0)
	p.says(`\[task 1] saved stopped`)
	r.unspent(1)
}
