package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
	"github.com/nsd/nsd/internal/launch/jobinfo"
	"github.com/nsd/nsd/internal/retry"
)

// evictionMargin is more than the cluster may be late with a timeout.
const evictionMargin = 2 * time.Second

// A member is this node's place in its job: it registers, waits for a rank, and leaves.
type member struct {
	spec    NodeSpec
	job     *job
	command command
	program ProgramSpec
	setWill func([]byte)

	session    *client.Session // nil before it registers, and after it is fenced
	will       will
	introduced *uint32 // the job in which it has recorded its launch
	jobCommand command // that job's, as last read
	logs       string  // that job's folder in the --log-dir
	wasSpare   bool    // during the last join
}

// join registers for the job's current generation, and waits for a rank.
func (m *member) join(ctx context.Context, port string) (ranked api.Member, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	late := &Outcome{Job: m.job.spec.Job, Kind: NotFormed}
	timeout := time.AfterFunc(m.job.spec.JoinTimeout, func() { cancel(late) })
	defer timeout.Stop()

	if m.wasSpare = false; m.session == nil {
		err = m.enter(ctx, port)
	} else {
		err = m.session.Reenter(ctx, &port)
	}
	if err == nil {
		if m.session.Member().Rank == nil || m.program.LogDir != "" { // or else the children need not wait for it
			m.introduce(ctx)
		}
		stoodBy := make(chan struct{})
		go func() {
			defer close(stoodBy)
			cancel(m.standBy(ctx, timeout))
		}()
		ranked, err = m.session.AwaitRank(ctx)
		cancel(err)
		<-stoodBy
	}
	switch cause := context.Cause(ctx); {
	case err == nil:
		return ranked, nil
	case errors.Is(cause, late):
		late.Message = fmt.Sprintf("within the join timeout of %v; %s", m.job.spec.JoinTimeout, m.job.status())
		return ranked, late
	default:
		return ranked, cmp.Or(cause, err)
	}
}

// introduce records how the node was launched, and compares its command. It does so once for each job.
func (m *member) introduce(ctx context.Context) {
	j := m.job
	if m.introduced != nil && *m.introduced == j.id() {
		return
	}
	m.introduced, m.jobCommand = new(j.id()), command{}
	var recording sync.WaitGroup // so that both writes share a commit
	recording.Go(func() {
		m.logs = jobinfo.LogFolder(ctx, j.notef, j.keys(), j.id(), m.program.LogDir)
		jobinfo.Record(ctx, j.keys(), m.program.allArgs(), m.logs)
	})
	m.readCommand(ctx)
	if err := m.commandDiffers(); err != nil && m.jobCommand.Line != m.command.Line { // nodes may well differ in the rest
		j.notef("%v", err)
	}
	recording.Wait()
}

// enter registers a new incarnation in the job that has the name. A job with no
// live member can lose its name at any moment, and its nodes must not split up.
func (m *member) enter(ctx context.Context, port string) error {
	for {
		if err := m.register(ctx, port); err != nil {
			return err
		}
		if err := m.job.read(ctx); err != nil || m.job.Name == m.job.spec.Job || m.job.State.Closed() {
			return err
		}
		m.leave(false)
		if err := m.job.followName(ctx); err != nil {
			return err
		}
	}
}

// register gives the last holder of its ID one ttl to turn out dead. To replace
// it blindly would let a mistyped --id stop a healthy node.
func (m *member) register(ctx context.Context, port string) (err error) {
	op := api.Register{Job: m.job.id(), ID: m.job.self.id, Host: m.job.self.host, IP: m.spec.IP, Slots: &m.spec.Procs, Rank: m.spec.Rank, Data: &port}
	giveUp := time.Now().Add(m.job.ttl() + evictionMargin)
	// A port that was picked tells this process from another with the same host and pid.
	portIsProof := m.spec.MasterPort == 0
	for told := false; ; {
		m.session, err = launch.UntilAnswered(ctx, m.job.notef, func() (*client.Session, error) {
			s, err := m.job.client.Enter(ctx, op)
			portIsProof = portIsProof || errors.Is(err, api.OutcomeUnknown)
			return s, err
		})
		if err == nil {
			m.updateWill()
		}
		if !errors.Is(err, api.Conflict) || time.Now().After(giveUp) {
			return err
		}
		if err := m.job.check(ctx); err != nil {
			return err
		}
		holder, missing := launch.UntilAnswered(ctx, m.job.notef, func() (api.Member, error) { return m.job.client.Member(ctx, op.Job, op.ID) })
		switch samePort := portIsProof && holder.Data == port; {
		case missing != nil:
			return err
		case op.Incarnation == 0 && holder.Host == m.job.self.host && int(holder.PID) == os.Getpid() && samePort:
			op.Incarnation = holder.Incarnation // it is this process, whose reply was lost
			continue
		case !op.Replace && m.job.self.hasEnded(holder):
			op.Replace = true
			continue
		case m.job.self.id == defaultID(m.job.self.host) && !samePort: // containers may share both host and pid
			m.job.self.id += "-" + strings.ToLower(rand.Text()[:4])
			op.ID = m.job.self.id
			continue
		case !told:
			m.job.notef("the ID %q is held by pid %d on %s; waiting for that to time out", m.job.self.id, holder.PID, holder.Host)
			told = true
		}
		retry.Sleep(ctx, launch.RetryPause)
	}
}

// hasEnded reports whether other is a process of this host that is no more.
func (n node) hasEnded(other api.Member) bool {
	return other.Host == n.host && errors.Is(syscall.Kill(int(other.PID), 0), syscall.ESRCH)
}

func defaultID(host string) string { return fmt.Sprintf("%s-%d", host, os.Getpid()) }
