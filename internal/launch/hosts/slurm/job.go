// Package slurm knows how Slurm describes an allocation, starts a step in it and ends it.
// It talks to Slurm through Slurm's own commands.
package slurm

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/nsd/nsd/internal/launch/hosts/hostlist"
	"github.com/nsd/nsd/internal/lazy"
)

// maxNodes is more than any allocation has.
const maxNodes = 1 << 20

// A Job is what Slurm says of a job now.
type Job struct {
	ID         string
	Running    bool // false once it is ending
	Restarts   int
	Preempted  bool // it may still be in its grace time
	TimedOut   bool
	ScriptNode string   // where its batch script runs; empty under salloc
	Nodes      []string // without those that Slurm knows to be lost
	gpus       map[string]int
	submitLine string // from Slurm 25.11 on
}

// Query asks Slurm about a job.
func Query(ctx context.Context, id string) (Job, error) {
	text, err := call(ctx, "scontrol", "--details", "show", "job", id)
	if err != nil {
		return Job{}, err
	}
	return parseJob(text, id)
}

var (
	field   = lazy.Regexp(`(?:^|\s)(\w+)=(\S*)`)
	jobName = lazy.Regexp(` JobName=.*`)
	// share matches what a job has on some of its nodes, and gpuCount an entry there, with or without a type.
	share      = lazy.Regexp(`(?m)^\s+Nodes=(\S+) CPU_IDs=.*$`)
	gpuCount   = lazy.Regexp(`[=,]gpu(?::[^:(,\s]+)?(?::|\(CNT:)(\d+)(?:[(),\s]|$)`)
	submitLine = lazy.Regexp(`(?m)^\s+SubmitLine=.*`)
)

// parseJob picks the job out of text, which has all elements of an array if id is also the array's.
func parseJob(text, id string) (j Job, err error) {
	_, record, found := strings.Cut("\n"+text, "\nJobId="+id+" ")
	if !found {
		return j, fmt.Errorf("scontrol does not show job %s", id)
	}
	record, _, _ = strings.Cut(record, "\nJobId=")
	fields := map[string]string{}
	for _, m := range field().FindAllStringSubmatch(jobName().ReplaceAllString(" "+record, ""), -1) {
		if _, again := fields[m[1]]; !again { // users' text comes last, and may look like fields
			fields[m[1]] = m[2]
		}
	}
	j = Job{
		ID: id, Running: fields["JobState"] == "RUNNING" || fields["JobState"] == "SUSPENDED",
		Preempted: fields["JobState"] == "PREEMPTED" || fields["PreemptTime"] != "" && fields["PreemptTime"] != "None",
		TimedOut:  fields["Reason"] == "TimeLimit", gpus: map[string]int{}, submitLine: submitLine().FindString(record),
	}
	j.Restarts, _ = strconv.Atoi(fields["Restarts"])
	if fields["BatchFlag"] != "0" {
		j.ScriptNode = fields["BatchHost"]
	}
	for _, m := range share().FindAllStringSubmatch(record, -1) {
		nodes, err := expand(m[1])
		if err != nil {
			return j, err
		}
		for _, count := range gpuCount().FindAllStringSubmatch(m[0], -1) {
			n, _ := strconv.Atoi(count[1])
			for _, node := range nodes {
				j.gpus[node] += n
			}
		}
	}
	j.Nodes, err = expand(fields["NodeList"])
	return j, err
}

func expand(list string) (nodes []string, _ error) {
	if list == "" || list == "(null)" {
		return nil, nil
	}
	for _, entry := range hostlist.Split(list) {
		names, err := hostlist.Expand(entry, maxNodes)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, names...)
	}
	return nodes, nil
}

// Ending says why Slurm is ending a run of the job that began after that many restarts, or else is empty.
func (j Job) Ending(restarts int) string {
	switch {
	case j.Preempted:
		return "Slurm has preempted the job"
	case j.Restarts > restarts:
		return "Slurm has requeued the job"
	case j.TimedOut:
		return "the job has reached its time limit in Slurm"
	case !j.Running:
		return "Slurm has ended the job"
	}
	return ""
}

// Requeue has the job start again or, where Slurm will not do that, cancels it.
func (j Job) Requeue(ctx context.Context) error {
	if _, err := call(ctx, "scontrol", "requeue", j.ID); err == nil {
		return nil
	}
	// Another node may just have requeued it.
	now, err := Query(ctx, j.ID)
	if err == nil && now.Ending(j.Restarts) == "" {
		_, err = call(ctx, "scancel", "--state=RUNNING", j.ID)
	}
	return err
}

// call runs one of Slurm's commands, and returns its output.
func call(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = environmentWithout(commandDefault()), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %.1000s", program, strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(out), nil
}
