// Package notify wakes the requests that wait for the state to change.
package notify

// A Topic is something in the state that can be waited for.
type Topic struct {
	kind topicKind
	job  uint32
	name string
	id   uint64 // of a task or a lease
}

type topicKind uint8

const (
	indexTopic topicKind = iota
	tagTopic
	typeTopic
	jobTopic
	lossTopic
	memberTopic
	groupTopic
	barrierTopic
	clusterKeyTopic
	jobKeyTopic
	taskTopic
	queueTopic
	tasksTopic
	eventsTopic
	tokensTopic
	lockTopic
	turnTopic
)

// Index changes with every entry.
var Index = Topic{kind: indexTopic}

// Tokens changes when a token is revoked.
var Tokens = Topic{kind: tokensTopic}

// Tag changes when name gets a tag. As with types and keys, that may be in another namespace.
func Tag(name string) Topic { return Topic{kind: tagTopic, name: name} }

// Type changes when name gets a datatype ID.
func Type(name string) Topic { return Topic{kind: typeTopic, name: name} }

// Job changes with a job's epoch, but for a [Loss], and when the job is deleted. Whoever
// waits for something within a job watches this too.
func Job(job uint32) Topic { return Topic{kind: jobTopic, job: job} }

// Loss changes when a pool loses a member. It stands apart from [Job] so that each of
// many workers that go does not wake the claims of all the others.
func Loss(job uint32) Topic { return Topic{kind: lossTopic, job: job} }

// Events changes when a job's history grows.
func Events(job uint32) Topic { return Topic{kind: eventsTopic, job: job} }

// Member changes when a member registers, goes, is replaced or takes tasks.
func Member(job uint32, id string) Topic { return Topic{kind: memberTopic, job: job, name: id} }

// Group changes when a group drains.
func Group(job uint32, name string) Topic { return Topic{kind: groupTopic, job: job, name: name} }

// Barrier changes when a barrier is released or deleted.
func Barrier(job uint32, name string) Topic {
	return Topic{kind: barrierTopic, job: job, name: name}
}

// Meta changes with a key of a job or, if job is nil, of a namespace.
func Meta(job *uint32, key string) Topic {
	if job == nil {
		return Topic{kind: clusterKeyTopic, name: key}
	}
	return Topic{kind: jobKeyTopic, job: *job, name: key}
}

// Task changes when a pending or running task becomes done or dead, or goes.
func Task(job uint32, id uint64) Topic { return Topic{kind: taskTopic, job: job, id: id} }

// Queue changes when no task of a job is pending or running any more.
func Queue(job uint32) Topic { return Topic{kind: queueTopic, job: job} }

// Tasks changes with anything in a job's queue.
func Tasks(job uint32) Topic { return Topic{kind: tasksTopic, job: job} }

// Lock changes when a lock gets a new holder.
func Lock(name string) Topic { return Topic{kind: lockTopic, name: name} }

// Turn changes when one lease gets a lock that it waited for, or leaves it or its queue.
func Turn(name string, lease uint64) Topic { return Topic{kind: turnTopic, name: name, id: lease} }
