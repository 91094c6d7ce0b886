package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// Servers that joined later are in no --peers. So if all the founders are wiped while
// those live on, only their calls show that there is a cluster.
const (
	seekPause = 100 * time.Millisecond
	// listenTime is how long an empty server waits for such a call.
	listenTime = 3 * seekPause
	// soughtTime is how long one call counts.
	soughtTime = 2 * time.Second
)

// seek calls the other servers while there is no leader. A leader does so anyway.
func (j *joiner) seek(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for pause(ctx, seekPause) {
		if j.replica.hasLeader() {
			continue
		}
		for _, s := range j.replica.servers().without(j.self.ID) {
			calls.Go(func() { _ = j.net.Probe(ctx, s.target()) }) // the handshake says it all
		}
	}
}

// objection says why an empty server takes no part in founding a cluster now, or is empty.
func (j *joiner) objection() string {
	if id, at := j.net.LastSought(); time.Since(at) < soughtTime {
		caller := server{ID: raft.ServerID(id)}
		return fmt.Sprintf("the server %q has a cluster, and still calls %q; give --join with its address in place of --peers, "+
			"or stop it to found a new cluster", caller.name(), j.self.name())
	}
	if time.Since(j.began) < listenTime {
		return fmt.Sprintf("the server %q has only just started", j.self.name())
	}
	return ""
}

// objectionAmong is an objection of this server or of the others that would found a cluster with it.
func (j *joiner) objectionAmong(answers map[raft.ServerID]answer[intro]) error {
	if len(answers) == 0 { // it has never had company
		return nil
	}
	objection := j.objection()
	for _, a := range answers {
		objection = cmp.Or(objection, a.reply.Objection)
	}
	if objection != "" {
		return errors.New(objection)
	}
	return nil
}
