package fsm

import (
	"github.com/nsd/nsd/api"
)

// operations has a row for each kind of write, with all that there is to say of it.
var operations = tableOf(
	row((*tx).assignTag).knownBy(knownTag),
	row((*tx).assignTags).knownBy(knownTags).sized(func(_ *tx, op api.AssignTags) int64 { return sizeOfNames(op.Names) }),
	row((*tx).defineType).knownBy(knownType),
	row((*tx).createCell).needsSpace(cellIsNew).clusterWide(),
	row((*tx).addNodes).needsSpace(nodeIsNew).clusterWide().sized(func(_ *tx, op api.AddNodes) int64 { return sizeOfNames(op.Names) }),
	row((*tx).createJob).needsSpace(jobIsNew),
	row((*tx).deleteJob).alwaysFits(),
	row((*tx).pruneJobs).alwaysFits(),
	row((*tx).reserveVpids).usesJob(func(op api.ReserveVpids) *uint32 { return &op.Job }),
	row((*tx).createName).needsSpace(always),
	row((*tx).setLimits).alwaysFits(),

	row((*tx).register).needsSpace(memberIsNew).otherwiseFinishes().
		heartbeatOf(func(op api.Register) api.Heartbeat { return member(op.Job, op.ID, op.Incarnation) }).usesReserve(rejoins),
	row((*tx).unregister).alwaysFits().
		heartbeatOf(func(op api.Unregister) api.Heartbeat { return member(op.Job, op.ID, op.Incarnation) }),
	row((*tx).reform).usesReserve(func(t *tx, op api.Reform) bool { return t.isRunning(op.Job) }),
	row((*tx).abort).usesReserve(func(t *tx, op api.Abort) bool { return t.isRunning(op.Job) }),
	row((*tx).cancelJob).alwaysFits(),
	row((*tx).exclude),
	row((*tx).addOutput).usesReserve(func(t *tx, op api.AddOutput) bool { return t.isRunning(op.Job) }),
	row((*tx).joinGroup).needsSpace(groupGrows).
		heartbeatOf(func(op api.JoinGroup) api.Heartbeat { return member(op.Job, op.ID, op.Incarnation) }),
	row((*tx).leaveGroup).alwaysFits().
		heartbeatOf(func(op api.LeaveGroup) api.Heartbeat { return member(op.Job, op.ID, op.Incarnation) }),
	row((*tx).arrive).sized(func(t *tx, op api.Arrive) int64 { return t.Members.ArrivalBytes(op) }).
		heartbeatOf(func(op api.Arrive) api.Heartbeat { return member(op.Job, op.Member, op.Incarnation) }).
		usesReserve(func(t *tx, op api.Arrive) bool { return t.isRunning(op.Job) }),
	row((*tx).deleteBarrier).alwaysFits(),

	row((*tx).putMeta).needsSpace(always).needsFormatIf(3, givesLease).heartbeatOf(keyOwner).
		usesReserve(func(t *tx, op api.PutMeta) bool { return t.isLaunchersKey(op.Job, op.Key, op.Incarnation != 0) }).
		usesJob(func(op api.PutMeta) *uint32 { return op.Job }),
	row((*tx).addMeta).needsSpace(counterIsNew).otherwiseFinishes().writtenBy(adder).
		usesReserve(func(t *tx, op api.AddMeta) bool { return t.isLaunchersKey(op.Job, op.Key, false) }).
		usesJob(func(op api.AddMeta) *uint32 { return op.Job }),
	row((*tx).deleteMeta).alwaysFits().writtenBy(deleter),
	row((*tx).deleteMetaPrefix).alwaysFits().writtenBy(prefixDeleter),

	row((*tx).submitTasks).needsSpace(taskIsNew).needsFormatIf(3, hasNeeds).
		usesJob(func(op api.SubmitTasks) *uint32 { return &op.Job }),
	row((*tx).claimTasks).needsSpace(never).keptAs(withoutPayloads, (*tx).refill).emptyIf(hasNoTasks).needsFormatIf(3, givesCapacity).
		heartbeatOf(func(op api.ClaimTasks) api.Heartbeat { return member(op.Job, op.Member, op.Incarnation) }),
	row((*tx).completeTask).needsFormatIf(3, func(op api.CompleteTask) bool { return op.ResultFile != nil || op.TookMs != nil }),
	row((*tx).failTask).needsFormatIf(3, func(op api.FailTask) bool { return op.TookMs != nil }),
	row((*tx).rejectTask),
	row((*tx).cancelTask).alwaysFits(),
	row((*tx).deleteTasks).alwaysFits(),
	row((*tx).retryTasks).sized(func(t *tx, op api.RetryTasks) int64 { return t.Tasks.RetryBytes(op.Job) }).
		usesJob(func(op api.RetryTasks) *uint32 { return &op.Job }),
	row((*tx).retryTask).usesJob(func(op api.RetryTask) *uint32 { return &op.Job }),
	row((*tx).drainQueue),
	row((*tx).resumeQueue).usesJob(func(op api.ResumeQueue) *uint32 { return &op.Job }),

	row((*tx).grantLease).needsFormat(3).needsSpace(always),
	row((*tx).revokeLease).needsFormat(3).alwaysFits(),
	row((*tx).acquireLock).needsFormat(3).needsSpace(ticketIsNew),
	row((*tx).releaseLock).needsFormat(3).alwaysFits(),

	row((*tx).putNamespace).needsSpace(namespaceIsNew).clusterWide().usesReserve(namespaceIsNew),
	row((*tx).deleteNamespace).alwaysFits(),
	row((*tx).putToken).needsSpace(tokenIsNew).clusterWide().usesReserve(tokenIsNew),
	row((*tx).deleteToken).alwaysFits(),
	row((*tx).resumeToken).alwaysFits().needsFormat(3),

	row((*tx).silence).alwaysFits(),
	row((*tx).heard).alwaysFits(),
	row((*tx).renewLease).alwaysFits().needsFormat(3),
	row((*tx).upgrade).alwaysFits(),
)

func always[Op any](*tx, Op) bool { return true }

// never is for an operation that looks at the quota itself.
func never[Op any](*tx, Op) bool { return false }

func member(job uint32, id string, incarnation uint64) api.Heartbeat {
	return api.Heartbeat{Job: job, ID: id, Incarnation: incarnation}
}
