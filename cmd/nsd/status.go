package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type statusCmd struct{ connection }

func (statusCmd) Help() string {
	return `It needs one server to answer, and exits with 3 if the cluster has no quorum.

Example:

	nsd status --addr db1:7400,db2:7400`
}

// A statusReport is one server's status with the whole cluster's health. The
// fields declared here hide the status's fields of the same name.
type statusReport struct {
	api.Status `json:",inline"`
	Leader     string             `json:"leader"`
	Servers    []api.ServerHealth `json:"servers"`
	Quorum     bool               `json:"quorum"`
	MayFail    int                `json:"may_fail"`
}

func (statusCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	status, err := cl.Status(ctx)
	if err != nil {
		return err
	}
	health, err := cl.Health(ctx)
	if err != nil {
		return err
	}
	report := statusReport{status, health.Leader, health.Servers, health.Quorum, health.MayFail}
	out.text(report, report.text())
	if !health.Quorum {
		return api.Unavailable.Errorf("the cluster has no quorum; start the servers that are down")
	}
	return nil
}

func (r statusReport) text() string {
	rows := []string{tabbed("SERVER", "ROLE", "HTTP", "RAFT", "APPLIED", "LAG", "VERSION")}
	var notes string
	for _, s := range r.Servers {
		if s.Error != "" {
			rows = append(rows, tabbed(s.ID, "unreachable", cmp.Or(s.HTTP, "-"), s.Raft, "-", "-", "-"))
			notes += fmt.Sprintf("%s: %s\n", s.ID, s.Error)
			continue
		}
		rows = append(rows, tabbed(s.ID, s.State, s.HTTP, s.Raft, s.AppliedIndex, s.Lag, s.Version))
	}
	return aligned(rows) + "\n" + notes + r.upgradeNote() + r.verdict() + "\n"
}

func (r statusReport) upgradeNote() string {
	switch older := func(s api.ServerHealth) bool { return s.MaxFormat < r.MaxFormat }; {
	case !r.Quorum, r.Format >= r.MaxFormat:
		return ""
	case r.Format == 1:
		return "The cluster is at format 1, in which this release serves nothing. It is raised by itself once every server runs this release.\n"
	case slices.ContainsFunc(r.Servers, older):
		return fmt.Sprintf("The cluster is at format %d. Once every server is up and reads format %d, run `nsd cluster upgrade`.\n", r.Format, r.MaxFormat)
	}
	return fmt.Sprintf("An upgrade is due: every server reads format %d, and the cluster is at %d. Run `nsd cluster upgrade`.\n", r.MaxFormat, r.Format)
}

func (r statusReport) verdict() string {
	if r.ClusterID == "" {
		return fmt.Sprintf("Server %s is not yet part of a cluster.", r.ID)
	}
	cluster := fmt.Sprintf("Cluster %s, term %d: ", r.ClusterID, r.Term)
	switch {
	case r.State == "stopped":
		return fmt.Sprintf("Cluster %s: no server is running, so this was read from the state folder.", r.ClusterID)
	case r.State == "unreachable":
		return fmt.Sprintf("Cluster %s: its server is out of reach, so this was read from the state folder.", r.ClusterID)
	case !r.Quorum:
		return cluster + "no quorum."
	case r.MayFail == 0:
		return cluster + "no more servers may fail."
	case r.MayFail == 1:
		return cluster + "1 more server may fail."
	}
	return cluster + fmt.Sprintf("%d more servers may fail.", r.MayFail)
}
