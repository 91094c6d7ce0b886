package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/proc"
)

const (
	// alwaysAdding is how many nodes add a stack even if another node has the same.
	alwaysAdding = 4
	// stackHeader starts what Python's fault handler prints.
	stackHeader = "Fatal Python error"
)

// printStacks makes Python processes print their stacks, which ends them, and then stops the rest.
func (g *Generation) printStacks() []stack {
	g.mu.Lock()
	g.stopping = true
	var children []*proc.Child
	for _, c := range g.children {
		children = append(children, c.Child)
	}
	g.mu.Unlock()
	proc.PrintStacks(children)
	g.stop(syscall.SIGTERM)
	return g.stacks()
}

// A stack is where some of a node's ranks were when the job stalled.
type stack struct {
	digest [sha256.Size]byte
	ranks  []uint32
	output string // of the first
}

var threadID = regexp.MustCompile(`0x[0-9a-f]+`)

// stacks returns the different ends of the ranks' standard error.
func (g *Generation) stacks() (all []stack) {
	for _, c := range g.children {
		output := c.stderr.Text()
		if c.process.Rank == nil || output == "" {
			continue
		}
		frames := output[max(strings.LastIndex(output, stackHeader), 0):]
		digest := sha256.Sum256([]byte(threadID.ReplaceAllString(frames, "")))
		if i := slices.IndexFunc(all, func(s stack) bool { return s.digest == digest }); i >= 0 {
			all[i].ranks = append(all[i].ranks, *c.process.Rank)
		} else {
			all = append(all, stack{digest, []uint32{*c.process.Rank}, output})
		}
	}
	return all
}

// addStacks adds the stacks to the job's history. That keeps only a few, so most
// nodes leave out those that another has added: the odd one is the one that matters.
func (j *job) addStacks(ctx context.Context, g *Generation, stacks []stack) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	for i, s := range stacks {
		key := fmt.Sprintf("%sstack/%d/%x", ownedPrefix, g.Member.Generation, s.digest[:8])
		if _, err := g.Session.OwnedMeta().Create(ctx, key, nil); errors.Is(err, api.PreconditionFailed) && (i > 0 || *g.Member.Rank >= alwaysAdding) {
			continue
		}
		message := "where it was when the job stalled"
		if len(s.ranks) > 1 {
			message += fmt.Sprintf(", as were the ranks %d", s.ranks[1:min(len(s.ranks), 100)])
		}
		if err := j.client.AddOutput(ctx, api.AddOutput{
			Job: g.Job.Job, Generation: g.Member.Generation, Member: j.self.id, Host: j.self.host,
			Rank: &s.ranks[0], Message: message, Output: s.output,
		}); err != nil {
			j.notef("cannot add the stacks to the job's events: %v", err)
			return
		}
	}
}
