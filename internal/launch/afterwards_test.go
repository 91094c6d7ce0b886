package launch

import (
	"path/filepath"
	"strings"
	"testing"
)

func (r *fixture) has(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func TestAStoppedFolderTellsWhatHappened(t *testing.T) {
	r := newFixture(t, 1)
	r.write("train", "#!/bin/sh\necho step $NSD_GENERATION.$RANK; [ $NSD_GENERATION = 2 ] || { echo NaN >&2; exit 3; }")
	inSlurm := withEnv("SLURM_JOB_ID=4711")
	r.startWith(inSlurm, "run --state-dir s --job j --nodes 1 --log-dir logs -- ./train --token hush").exits(0)
	r.has(r.start("job show j --state-dir s").exits(0), "finished", "./train --token ***", r.dir+"\n", "4711", "1 done: ",
		"restarts      1", filepath.Join(r.dir, "logs/0")+"\n", "exit status 3", "| NaN")
	r.has(r.start("job show j --state-dir s --json").exits(0), `"slurm_job":"4711"`, `"abandoned":false`)
	r.equal("the logs", r.start("logs j --state-dir s --follow").exits(0),
		"==> generation 1, rank 0, stdout <==\nstep 1.0\n==> generation 1, rank 0, stderr <==\nNaN\n==> generation 2, rank 0, stdout <==\nstep 2.0\n")
	r.equal("one of them", r.start("logs j --state-dir s --rank 0 --generation 2 --json").exits(0),
		`{"generation":2,"rank":0,"stream":"stdout","text":"step 2.0\n"}`+"\n")
	r.equal("another rank's", r.start("logs j --state-dir s --rank 1").exits(0), "")

	r.start("run --job j --nodes 1 --log-dir logs -- echo other").exits(0) // the same ID, in another cluster
	r.equal("the first job's log", read(filepath.Join(r.dir, "logs/0/1/0.out")), "step 1.0\n")
	r.equal("the second's", r.start("logs j").exits(0), "==> generation 1, rank 0, stdout <==\nother\n")

	r.start("run --job bare --nodes 1 -- ./train").exits(0)
	r.equal("with no --log-dir", r.start("logs bare").exits(0), "==> generation 1, rank 0, stderr <==\nNaN\n")
}

func TestLogsOfASweep(t *testing.T) {
	r := newFixture(t, 1)
	for job, flags := range map[string]string{"kept": "--log-dir logs", "bare": ""} {
		r.start("submit a b --job " + job).exits(0)
		follower := r.start("logs --follow " + job)
		r.start("work --until-empty --job " + job + " " + flags + " -- echo {}").exits(0)
		r.has(follower.exits(0), "stdout <==\na\n", "stdout <==\nb\n")
		r.equal(job, strings.Count(r.start("logs --task 1 "+job).exits(0), "\n"), 2)
		r.has(r.start("job show "+job).exits(0), "echo {}", "2 done, 0 running")
	}
}

func TestAJobWhoseLaunchersAreGoneIsAbandoned(t *testing.T) {
	r := newFixture(t, 1)
	for _, cluster := range []string{"", " --state-dir s"} {
		p := r.start("run --job j --nodes 1 --ttl "+shortTTL+cluster+" -- sh -c", "echo up; exec sleep 600")
		p.prints("up")
		waiter := r.start("job wait j" + cluster)
		r.has(r.start("job show j"+cluster).exits(0), "ready", "1 running")
		p.kill()
		waiter.exits(1)
		waiter.says("is abandoned")
		r.has(r.start("job show j"+cluster).exits(0), "abandoned")
	}
}

func TestATimeLimitFailsTheJobOnEveryNode(t *testing.T) {
	r := newFixture(t, 1)
	other := r.start("run --job j --nodes 2 -- sleep 600")
	for _, p := range []*process{r.start("run --job j --nodes 2 --time-limit 4s -- sleep 600"), other} {
		p.exits(1)
		p.says("has reached its time limit of 4s")
	}
	r.equal("restarts", r.job().Restarts, uint64(0))
}

func TestOnlyAFailureCutsTheGraceShort(t *testing.T) {
	r := newFixture(t, 1)
	const line = "run --job j --nodes 2 --procs-per-node 2 --max-restarts 1 --grace 1h --failure-grace 10ms -- sh -c"
	const stuck = `trap '' TERM; touch $NSD_GENERATION.$RANK; [ $RANK = 0 ] || exec sleep 600
		until [ $(ls $NSD_GENERATION.* | wc -l) = 4 ]; do sleep 0.02; done; exit 1`
	a, b := r.start(line, stuck), r.start(line, stuck)
	a.exits(1)
	b.exits(1)
	p := r.start("run --job k --nodes 1 --grace 1h --failure-grace 10ms -- sh -c", `trap '' TERM; echo up; exec sleep 600`)
	p.prints("up")
	r.start("job abort k").exits(0)
	p.says("waiting up to 1h0m0s")
}
