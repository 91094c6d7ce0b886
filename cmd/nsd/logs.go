package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/jobinfo"
)

const logPoll = 500 * time.Millisecond

type logsCmd struct {
	jobArg
	Rank       *uint64 `xor:"rank" placeholder:"R" help:"Only this rank."`
	Generation *uint64 `xor:"generation" placeholder:"G" help:"Only this generation."`
	Task       *uint64 `xor:"rank,generation" placeholder:"T" help:"Only this task of a sweep."`
	Follow     bool    `short:"f" help:"Go on printing, until the job has ended."`
	connection
}

func (logsCmd) Help() string {
	return `It reads the job's --log-dir. Without one it prints what the cluster holds: the end of each
failed rank's standard error, or each task's result and last failure.

Examples:

	nsd logs train --rank 0 --follow
	nsd logs sweep --task 17`
}

func (c *logsCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	job, err := c.Job.get(ctx, cl)
	p := &logPrinter{logsCmd: c, out: out, read: map[string]int64{}, held: map[string]bool{}}
	for ; err == nil; job, err = cl.Job(ctx, job.Job) {
		began, last := time.Now(), !c.Follow
		if c.Follow { // asked first, so that the last round has all
			last, err = isOver(ctx, cl, job)
		}
		if err := cmp.Or(err, p.printNew(ctx, cl, job.Job), out.flush()); err != nil {
			return err
		}
		if last {
			if p.heading == "" {
				notef("nsd: job %d has no such output", job.Job)
			}
			return nil
		}
		time.Sleep(max(logPoll, 4*time.Since(began))) // spares a shared file system
	}
	return err
}

// isOver reports whether a job's processes will print no more.
func isOver(ctx context.Context, cl *client.Client, job api.Job) (bool, error) {
	switch {
	case job.State.Closed():
		return job.Alive == 0, nil
	case job.State == api.Open:
		q, err := cl.Queue(ctx, job.Job)
		return q.Pending+q.Running == 0 && q.Done+q.Dead > 0, err
	}
	return isAbandoned(ctx, cl, job)
}

// A logPrinter prints each piece of a job's output once.
type logPrinter struct {
	*logsCmd
	out     *printer
	read    map[string]int64 // bytes of each file
	held    map[string]bool  // what it has printed of the cluster's
	heading string           // of the last piece
	midLine bool
	noted   string
}

func (p *logPrinter) printNew(ctx context.Context, cl *client.Client, job uint32) error {
	launches, err := jobinfo.Launches(ctx, cl.JobMeta(job))
	if err != nil {
		return err
	}
	found, why := false, "the job has no --log-dir"
	for _, folder := range distinct(launches, func(l jobinfo.Launch) string { return l.Logs }) {
		files, err := jobinfo.LogFiles(folder)
		if errors.Is(err, fs.ErrNotExist) {
			why = fmt.Sprintf("the job's logs are in %s, which this machine does not have", printable(folder))
			continue
		} else if err != nil {
			return fmt.Errorf("cannot read the logs in %s: %w", folder, err)
		}
		found = true
		for _, file := range files {
			if err := p.printFile(file); err != nil {
				return err
			}
		}
	}
	if found || launches == nil && p.Follow { // it has yet to start
		return nil
	}
	if p.noted != why {
		p.noted = why
		notef("nsd: %s; this is what the cluster holds", why)
	}
	return cmp.Or(p.printFailures(ctx, cl, job), p.printTasks(ctx, cl, job))
}

func (p *logPrinter) wants(s jobinfo.Source) bool {
	matches := func(flag, value *uint64) bool { return flag == nil || value != nil && *flag == *value }
	return matches(p.Rank, s.Rank) && matches(p.Task, s.Task) && matches(p.Generation, &s.Generation)
}

func (p *logPrinter) printFile(log jobinfo.LogFile) error {
	if !p.wants(log.Source) {
		return nil
	}
	file, err := os.Open(log.Path) // anew each time, which makes NFS look at its size
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	from := min(p.read[log.Path], info.Size())
	p.read[log.Path] = info.Size()
	for r := bufio.NewReader(io.NewSectionReader(file, from, info.Size()-from)); ; {
		line, err := r.ReadSlice('\n')
		if p.print(log.Source, string(line)); err == io.EOF {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (p *logPrinter) printFailures(ctx context.Context, cl *client.Client, job uint32) error {
	for e, err := range cl.Events(ctx, job) {
		if err != nil {
			return err
		}
		s := jobinfo.Source{Generation: e.Generation, Process: e.Host, Stream: "stderr"}
		if e.Rank != nil {
			s.Rank, s.Process = new(uint64(*e.Rank)), ""
		}
		p.printOnce(fmt.Sprint("event ", e.Seq), s, e.Output)
	}
	return nil
}

func (p *logPrinter) printTasks(ctx context.Context, cl *client.Client, job uint32) error {
	tasks := cl.Tasks(ctx, job, "")
	if p.Task != nil {
		tasks = func(yield func(api.Task, error) bool) { yield(cl.Task(ctx, job, *p.Task)) }
	}
	for t, err := range tasks {
		if err != nil {
			return err
		}
		p.printOnce(fmt.Sprint("failure ", t.Task, " ", t.Message), jobinfo.Source{Task: &t.Task, Stream: "stderr"}, t.Message)
		p.printOnce(fmt.Sprint("result ", t.Task), jobinfo.Source{Task: &t.Task, Attempt: t.Attempt, Stream: "stdout"}, string(t.Result))
	}
	return nil
}

func (p *logPrinter) printOnce(key string, s jobinfo.Source, text string) {
	if text != "" && p.wants(s) && !p.held[key] {
		p.held[key] = true
		p.print(s, strings.TrimSuffix(text, "\n")+"\n")
	}
}

// print puts a heading before text that is from another source than the last.
func (p *logPrinter) print(s jobinfo.Source, text string) {
	if text == "" {
		return
	}
	lines := text
	if heading := s.String(); heading != p.heading {
		if p.heading, lines = heading, "==> "+printable(heading)+" <==\n"+text; p.midLine {
			lines = "\n" + lines
		}
	}
	p.midLine = !strings.HasSuffix(text, "\n")
	p.out.text(logText{s, strings.ToValidUTF8(text, "\uFFFD")}, lines)
}

// A logText is a piece of output, as --json gives it.
type logText struct {
	jobinfo.Source
	Text string `json:"text"`
}
