package fsm

import (
	"crypto/sha256"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/idempotency"
	"github.com/nsd/nsd/internal/table/record"
)

// A Header is what a leader adds to the commands of one log entry.
type Header struct {
	Term uint64 `codec:"term"` // in which the leader prepared the entry
	// ElapsedMs is the time on the leader's monotonic clock since its last entry.
	ElapsedMs int64 `codec:"elapsed_ms,omitempty"`
	// Full, if not empty, says why there is no room, and refuses new data.
	Full string `codec:"full,omitempty"`
	// Checkpoint asks every node to keep its state at this entry, to be compared.
	Checkpoint bool `codec:"checkpoint,omitempty"`
	// WallMs is the leader's wall clock, since 1970. It is only for display, and zero at format 1.
	WallMs int64 `codec:"wall_ms,omitempty"`
	// QuotaBytes is the leader's quota for the whole state, and zero at format 1.
	QuotaBytes int64 `codec:"quota_bytes,omitempty"`
	// Format is the cluster's, which the entry's first byte holds. Zero means 1.
	Format int `codec:"-"`
}

// Entry returns a log entry of encoded commands. One with none is a tick.
func (h Header) Entry(commands [][]byte) []byte {
	return record.SealAs(max(h.Format, 1), h, commands)
}

// A Command is one request: valid operations that are applied in order.
type Command struct {
	// Namespace is where the operations apply. Empty is the default one.
	Namespace string
	// Owner is the name of the caller's token, if that is a stored one.
	Owner string
	Ops   []api.Op
	// If must all hold, or none of the operations is applied.
	If []api.Condition
	// Asked, if not nil, is the batch as it was sent, with the malformed operations
	// that Ops leaves out. It is what a retry must repeat.
	Asked []api.Op
	// Batch tells a batch of one from the same operation on its own route.
	Batch bool
	// Key is the idempotency key, if any, and Wait how much longer than the usual
	// five minutes it is kept.
	Key  string
	Wait time.Duration
	// Caller is the client's IP, for an operation that defaults to it. A retry may
	// come from another.
	Caller string
	// Woken marks a later try of a claim that waits. The member sent it a while ago,
	// so it is no sign of life, and what it says that the member holds is out of date.
	Woken bool
	// Patient says that the command may wait a moment to share an entry. It is not logged.
	Patient bool
}

// commandHead precedes a command's request, which is the batch flag and then
// the name and the fields of each operation.
type commandHead struct {
	Key    string                   `codec:"key,omitempty"`
	WaitMs int64                    `codec:"wait_ms,omitempty"`
	Caller string                   `codec:"caller,omitempty"`
	Woken  bool                     `codec:"woken,omitempty"`
	Asked  *idempotency.Fingerprint `codec:"asked,omitempty"`
	// These are empty at format 1.
	Namespace string `codec:"namespace,omitempty"`
	Owner     string `codec:"owner,omitempty"`

	If []api.Condition `codec:"if,omitempty"`
}

// Encode returns the command as it stands in an entry.
func (c Command) Encode() []byte {
	head := commandHead{Key: c.Key, WaitMs: c.Wait.Milliseconds(), Caller: c.Caller, Woken: c.Woken, Owner: c.Owner, If: c.If}
	if !c.inDefault() {
		head.Namespace = c.Namespace
	}
	if (c.Asked != nil || len(c.If) > 0) && c.Key != "" {
		head.Asked = new(c.fingerprint())
	}
	return c.appendRequest(record.Append(make([]byte, 0, 128), head))
}

// DecodeCommand undoes [Command.Encode], but for Asked, of which only a fingerprint is kept.
func DecodeCommand(data []byte) (c Command, err error) {
	var head commandHead
	request, err := record.Decode(data, &head)
	if err != nil {
		return c, err
	}
	c = Command{
		Namespace: head.Namespace, Owner: head.Owner, Key: head.Key,
		Wait: time.Duration(head.WaitMs) * time.Millisecond, Caller: head.Caller, Woken: head.Woken, If: head.If,
	}
	if _, err = record.Decode(request, &c.Batch); err == nil {
		c.Ops, err = decodeOps(request)
	}
	return c, err
}

func (c Command) inDefault() bool { return c.Namespace == "" || c.Namespace == api.DefaultNamespace }

func (c Command) appendRequest(buf []byte) []byte {
	values := append(make([]any, 0, 1+2*len(c.Ops)), c.Batch)
	for _, op := range c.Ops {
		values = append(values, op.OpName(), op)
	}
	return record.Append(buf, values...)
}

// Repeatable reports whether applying the command twice is the same as once.
func (c Command) Repeatable() bool {
	for _, op := range c.Ops {
		if !api.Dedupes(op) || len(c.If) > 0 {
			return c.Key != ""
		}
	}
	return true
}

// CheckFormat refuses a command that a cluster at format cannot apply. The node
// that submits it must check, since a leader of an older release logs it unread.
func (c Command) CheckFormat(format int) error {
	for _, op := range c.Ops {
		if err := operations[op.OpName()].checkFormat(op, format); err != nil {
			return err
		}
	}
	return checkConditionsFormat(c.If, format)
}

// Heartbeats returns those that the command implies on reaching the leader: one
// for each incarnation that it carries.
func (c Command) Heartbeats() (heartbeats []api.Heartbeat) {
	for _, op := range c.Ops {
		if h := operations[op.OpName()].heartbeat(op); h.Incarnation != 0 && !c.Woken {
			heartbeats = append(heartbeats, h)
		}
	}
	return heartbeats
}

// A logged command is a [Command] as it is read from an entry.
type logged struct {
	commandHead
	request []byte
	ops     []api.Op
}

// decodeEntry reads all of an entry before any of it is applied, so that one
// from a newer release leaves no half of itself in the state.
func decodeEntry(entry []byte) (h Header, commands []logged, err error) {
	var encoded [][]byte
	if err := record.Unseal(entry, &h, &encoded); err != nil {
		return h, nil, err
	}
	commands = make([]logged, len(encoded))
	for i, data := range encoded {
		c := &commands[i]
		if c.request, err = record.Decode(data, &c.commandHead); err != nil {
			return h, nil, err
		}
		if c.ops, err = decodeOps(c.request); err != nil {
			return h, nil, err
		}
	}
	return h, commands, nil
}

func decodeOps(request []byte) ([]api.Op, error) {
	var ops []api.Op
	rest, err := record.Decode(request, new(bool))
	for err == nil && len(rest) > 0 {
		var row *operation
		var op api.Op
		if row, rest, err = decodeName(rest); err == nil {
			op, rest, err = row.decode(rest)
			ops = append(ops, op)
		}
	}
	return ops, err
}

func (c Command) fingerprint() idempotency.Fingerprint {
	if c.Asked != nil {
		c.Ops = c.Asked
	}
	request := c.appendRequest(nil)
	if len(c.If) > 0 {
		request = record.Append(request, c.If)
	}
	return fingerprintOf(request)
}

func (c logged) fingerprint() idempotency.Fingerprint {
	if c.Asked != nil {
		return *c.Asked
	}
	return fingerprintOf(c.request)
}

func fingerprintOf(request []byte) idempotency.Fingerprint {
	sum := sha256.Sum256(request)
	return idempotency.Fingerprint(sum[:16])
}
