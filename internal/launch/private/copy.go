package private

import (
	"cmp"
	"context"
	"time"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/statedir"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/table/record"
	"github.com/nsd/nsd/transport"
)

// A folderCopy answers reads from what a folder held at one time.
type folderCopy struct {
	*port
	machine *fsm.Machine
	cluster string
	status  statedir.Status // no later than the machine
}

var errCopy = api.Unavailable.Errorf("this is only a copy of the state folder")

func readCopy(folder *statedir.Folder, status statedir.Status) (c *folderCopy, err error) {
	c = &folderCopy{machine: fsm.New(), cluster: folder.Cluster(), status: status}
	if err := folder.Read(replayer{c.machine}); err != nil {
		return nil, err
	}
	if err := c.catchUp(); err != nil {
		return nil, err
	}
	if c.port, err = listen("", true); err != nil {
		return nil, err
	}
	c.serve(transport.Config{Backend: c})
	return c, nil
}

// catchUp does in the copy what the next server will do: it raises the format and, if no
// server is running to hear them, times the members and leases out.
func (c *folderCopy) catchUp() (err error) {
	if c.machine.Format() < record.Format {
		err = c.apply("", state.Upgrade{Format: record.Format})
	}
	if c.status.Running {
		return err
	}
	for n := range state.Of(c.machine).View().Namespaces("") {
		var silence state.Silence
		for who, timing := range n.AllTimed() {
			silence.Add(who, timing.TTLMs)
		}
		if silence.Len() > 0 {
			err = cmp.Or(err, c.apply(n.Name, silence))
		}
	}
	return err
}

func (c *folderCopy) apply(namespace string, op api.Op) error {
	header := fsm.Header{Format: c.machine.Format(), WallMs: time.Now().UnixMilli()}
	command := fsm.Command{Namespace: namespace, Ops: []api.Op{op}}
	return replayer{c.machine}.Replay(c.machine.Index(), 0, header.Entry([][]byte{command.Encode()}))
}

func (c *folderCopy) Status() api.Status {
	return api.Status{
		ID: serverName, State: c.state(), Leader: serverName, ClusterID: c.cluster, Version: nsd.Version(),
		AppliedIndex: c.machine.Index(), Format: c.machine.Format(), MaxFormat: record.Format,
	}
}

func (c *folderCopy) Health(context.Context) api.Health {
	return api.Health{Leader: serverName, Quorum: true, Servers: []api.ServerHealth{{
		Server: api.Server{ID: serverName, HTTP: "-", Raft: "-", Voter: true},
		State:  c.state(), Version: nsd.Version(), AppliedIndex: c.machine.Index(), MaxFormat: record.Format,
	}}}
}

func (c *folderCopy) state() api.NodeState {
	if c.status.Running {
		return "unreachable"
	}
	return "stopped"
}

func (c *folderCopy) Machine() *fsm.Machine    { return c.machine }
func (*folderCopy) Sync(context.Context) error { return nil }
func (*folderCopy) CutOff() <-chan struct{}    { return nil }
func (*folderCopy) LeaderHTTP() string         { return "" }
func (*folderCopy) Ready() error               { return nil }

// The locator sends no write here.

func (*folderCopy) Submit(context.Context, fsm.Command) (fsm.Outcome, error) {
	return fsm.Outcome{}, errCopy
}

func (*folderCopy) Heartbeat(context.Context, string, api.Heartbeat) (api.Pulse, error) {
	return api.Pulse{}, errCopy
}

func (*folderCopy) Renew(context.Context, string, uint64) (api.Lease, error) {
	return api.Lease{}, errCopy
}

func (*folderCopy) Remove(context.Context, string) error             { return errCopy }
func (*folderCopy) Transfer(context.Context, string) (string, error) { return "", errCopy }
func (*folderCopy) Upgrade(context.Context) (int, error)             { return 0, errCopy }
func (*folderCopy) Verify(context.Context) (api.Verification, error) {
	return api.Verification{}, errCopy
}
