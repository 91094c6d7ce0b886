package replica

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/peer"
)

const reportTimeout = time.Second

var reportMethod = peer.Method[struct{}, report]{Name: "report"}

// A report is how a server is, in its own words.
type report struct {
	Self      server
	State     api.NodeState
	Term      uint64
	Applied   uint64
	LastIndex uint64
	Leaving   bool
	Returning bool // as in a joinRequest
	Version   string
	Format    int // the highest that it reads
}

// Status returns this server's own view, which needs no quorum.
func (r *Replica) Status() api.Status {
	v := r.view.Load()
	status := api.Status{
		ID:           r.cfg.Name,
		State:        r.role(v),
		Leader:       v.leader.name(),
		Term:         v.term,
		ClusterID:    r.ClusterID(),
		Version:      r.cfg.Version,
		AppliedIndex: r.machine.Index(),
		Format:       r.machine.Format(),
		MaxFormat:    r.cfg.maxFormat,
	}
	for _, s := range r.servers() {
		status.Servers = append(status.Servers, s.reply())
	}
	if len(status.Servers) == 0 { // a restored server with --join must find its raft port
		status.Servers = []api.Server{serverAt(r.self.address()).reply()}
	}
	return status
}

// ClusterID is empty until the server has found its cluster.
func (r *Replica) ClusterID() string { return r.joiner.identity.Load().Cluster }

func (r *Replica) role(v *view) api.NodeState {
	switch {
	case v.lead != nil:
		return api.Leader
	case !r.isVoter():
		return api.Joining
	case r.raft.State() == raft.Candidate:
		return api.Candidate
	}
	return api.Follower
}

func (r *Replica) report(context.Context, struct{}) (report, error) {
	if r.store.Stalled() {
		return report{}, api.Unavailable.Errorf("its disk is stalled")
	}
	v := r.view.Load()
	return report{
		Self:      r.self,
		State:     r.role(v),
		Term:      v.term,
		Applied:   r.machine.Index(),
		LastIndex: r.raft.LastIndex(),
		Leaving:   r.leaving.Load(),
		Returning: r.joiner.wasListed(),
		Version:   r.cfg.Version,
		Format:    r.cfg.maxFormat,
	}, nil
}

func (r *Replica) reportOf(ctx context.Context, s server) (report, error) {
	if s.ID == r.self.ID {
		return r.report(ctx, struct{}{})
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	return reportMethod.Call(ctx, r.net, s.target(), struct{}{})
}

type reports map[raft.ServerID]answer[report]

func (r *Replica) reports(ctx context.Context, servers serverList) reports {
	return gather(servers, func(s server) (report, error) { return r.reportOf(ctx, s) })
}

func (rs reports) answered(s server) bool { return rs[s.ID].err == nil }

// Health asks every server how it is.
func (r *Replica) Health(ctx context.Context) api.Health {
	servers := r.servers()
	reports := r.reports(ctx, servers)
	var health api.Health
	var front, term uint64
	for _, s := range servers {
		report := reports[s.ID].reply
		front = max(front, report.Applied)
		if report.State == api.Leader && report.Term > term {
			health.Leader, term = s.name(), report.Term
		}
	}
	for _, s := range servers {
		row := api.ServerHealth{Server: s.reply()}
		if a := reports[s.ID]; a.err != nil {
			row.Error = api.AsError(a.err).Message
		} else {
			row.State, row.Version, row.MaxFormat = a.reply.State, a.reply.Version, a.reply.Format
			row.AppliedIndex, row.Lag = a.reply.Applied, front-a.reply.Applied
		}
		health.Servers = append(health.Servers, row)
	}
	margin := servers.margin(reports.answered)
	health.Quorum, health.MayFail = margin >= 0 && health.Leader != "", max(margin, 0)
	return health
}
