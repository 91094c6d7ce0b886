package transport

import (
	"cmp"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

// How many jobs of each namespace a reply lists.
const (
	defaultUsageJobs = 10
	maxUsageJobs     = 1000
)

type usageQuery struct {
	Jobs *uint32 `json:"jobs" in:"query"`
}

// getUsage covers all that the token may read, unless the request names a namespace.
func getUsage(c *call, req reading[usageQuery]) (usage api.Usage, _ error) {
	jobs := int(*cmp.Or(req.Params.Jobs, new(uint32(defaultUsageJobs))))
	if jobs > maxUsageJobs {
		return usage, api.BadRequest.Errorf(`the query parameter "jobs" is %d; give 0 to %d`, jobs, maxUsageJobs)
	}
	err := c.scan(c.scans, req.Stale, func() error {
		add := func(n *state.Namespace) { usage.Namespaces = append(usage.Namespaces, n.Usage(jobs)) }
		if !c.token.everywhere || c.r.URL.Query().Has(namespaceParam) {
			return c.readView(add)
		}
		view := c.store.View()
		usage.UsedBytes, usage.QuotaBytes = view.Bytes(), c.quotaBytes
		for n := range view.Namespaces("") {
			add(n)
		}
		return nil
	})
	slices.SortStableFunc(usage.Namespaces, func(a, b api.NamespaceUsage) int { return cmp.Compare(b.UsedBytes, a.UsedBytes) })
	return usage, err
}
