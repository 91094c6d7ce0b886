package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type duCmd struct {
	connection
	staleFlag
	Jobs uint32 `default:"10" help:"How many jobs to list in each namespace."`
}

func (duCmd) Help() string {
	return `It covers all that the token may read, or else --namespace, with the largest first. The sizes are those that the quotas count.

Example:

	nsd du --namespace vision --jobs 3`
}

func (c *duCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	usage, err := cl.Usage(ctx, c.Jobs, c.options()...)
	if err != nil {
		return err
	}
	rows := []string{tabbed("WHAT", "SIZE", "KINDS")}
	for _, n := range usage.Namespaces {
		rows = append(rows, tabbed("namespace "+n.Name, ofQuota(n.UsedBytes, n.QuotaBytes), largestFirst(n.Kinds)))
		for _, j := range n.Jobs {
			rows = append(rows, tabbed(fmt.Sprintf("  job %d %s", j.Job, j.Label), byteSize(j.UsedBytes), largestFirst(j.Kinds)))
		}
	}
	if usage.QuotaBytes > 0 {
		rows = append(rows, tabbed("cluster", ofQuota(usage.UsedBytes, usage.QuotaBytes)))
	}
	out.text(usage, aligned(rows))
	return nil
}

func ofQuota(used, quota int64) string {
	if quota == 0 {
		return byteSize(used).String()
	}
	return fmt.Sprintf("%v of %v", byteSize(used), byteSize(quota))
}

func largestFirst(kinds api.KindBytes) string {
	names := slices.SortedFunc(maps.Keys(kinds), func(a, b string) int { return cmp.Or(cmp.Compare(kinds[b], kinds[a]), cmp.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprint(name, " ", byteSize(kinds[name]))
	}
	return cmp.Or(strings.Join(names, ", "), "-")
}
