package transport

import (
	"errors"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

// audit logs which token took an action, given the error that the action returned.
// A server with no tokens has nothing to tell.
func (c *call) audit(err error, action string, details ...any) {
	if c.guard.open || err != nil && !errors.Is(err, api.OutcomeUnknown) {
		return
	}
	attrs := slices.Concat([]any{"action", action}, details, []any{"token", c.tokenName(), "from", c.r.RemoteAddr})
	if err != nil {
		attrs = append(attrs, "outcome", "unknown")
	}
	c.log.Info("audit", attrs...)
}

// A change is an operation of a command that is to be logged.
type change struct {
	position int
	details  []any
}

// changesIn must be called before the operations are applied.
func (c *call) changesIn(ops []api.Op) (changes []change) {
	if c.guard.open {
		return nil
	}
	for i, op := range ops {
		if details := c.describeChange(op); details != nil {
			changes = append(changes, change{i, details})
		}
	}
	return changes
}

// describeChange returns what the log says of an operation, or nil if it is routine.
// It names each field, so that no hash gets there.
func (c *call) describeChange(op api.Op) []any {
	switch op := op.(type) {
	case api.DeleteJob:
		return []any{"job", op.Job, "namespace", c.namespaceName()}
	case api.PruneJobs:
		if !op.DryRun {
			return []any{"older_than_ms", *op.OlderThanMs, "with_tasks", op.WithTasks, "namespace", c.namespaceName()}
		}
	case api.PutNamespace:
		return appendGiven([]any{"namespace", op.Name}, "quota_bytes", op.QuotaBytes)
	case api.DeleteNamespace:
		return []any{"namespace", op.Name}
	case api.PutToken:
		return []any{"name", op.Name, "access", op.Access, "namespace", op.Namespace}
	case api.ResumeToken:
		return []any{"name", op.Name}
	case api.DeleteToken:
		return []any{"name", op.Name}
	case api.SetLimits:
		details := []any{"namespace", c.namespaceName()}
		details = appendGiven(appendGiven(details, "max_tag", op.MaxTag), "max_type", op.MaxType)
		details = appendGiven(appendGiven(details, "max_cell", op.MaxCell), "max_node", op.MaxNode)
		return appendGiven(appendGiven(details, "max_job", op.MaxJob), "max_vpid", op.MaxVpid)
	case api.CreateCell:
		if c.existing(op) == nil {
			return []any{"site", clip(op.Site), "resource", clip(op.Resource)}
		}
	case api.AddNodes:
		if c.existing(op) == nil {
			return []any{"cell", op.Cell, "nodes", len(op.Names)}
		}
	}
	return nil
}

func appendGiven[T any](details []any, name string, value *T) []any {
	if value == nil {
		return details
	}
	return append(details, name, *value)
}

// auditChanges logs those of a command's changes that were made, or may have been.
func (c *call) auditChanges(changes []change, ops []api.Op, outcome fsm.Outcome, err error) {
	for _, ch := range changes {
		if outcome.Replayed {
			ch.details = append(ch.details, "repeat", true)
		}
		if err == nil {
			if outcome.Err != nil || outcome.Results[ch.position].Err != nil {
				continue
			}
			if pruned, ok := outcome.Results[ch.position].Reply.(api.Pruned); ok {
				ch.details = append(ch.details, "jobs", pruned.Jobs)
			}
		}
		c.audit(err, ops[ch.position].OpName(), ch.details...)
	}
}

// tokenName names the request's token in the log. No stored token can be called like a flag.
func (c *call) tokenName() string {
	switch {
	case c.token.name != "" || c.guard.open:
		return c.token.name
	case c.token.access == api.ReadAccess:
		return "--read-token-file"
	}
	return "--token-file"
}
