package statedir

import (
	"bytes"
	"slices"
)

// A Notice is a file that stands at the top of the folder while its server runs.
type Notice struct {
	Name string
	Data []byte
}

// SetContact has the next commit say how to reach the server.
func (o *Owner) SetContact(c Contact) {
	server := *o.server.Load()
	server.Contact = c
	o.server.Store(&server)
}

// Withdraw has the next commit say that the server takes no more calls.
func (o *Owner) Withdraw() { o.SetContact(Contact{}) }

// Announce returns once the folder has the server's contact, and the notices in their order.
func (o *Owner) Announce(notices []Notice) error {
	defer o.turn.take()()
	if o.committed != o.server.Load() {
		if err := o.commit(commit{}); err != nil {
			return err
		}
	}
	o.posted = notices
	return o.fail(o.post())
}

func (o *Owner) post() error {
	for _, n := range o.posted {
		if err := o.replace(n); err != nil {
			return err
		}
	}
	return nil
}

func (o *Owner) replace(n Notice) error {
	draft := o.segment.draftName()
	err := writeFile(o.fs, draft, create, n.Data)
	if err == nil {
		err = o.fs.Rename(draft, n.Name)
	}
	if isGone(err) { // the call was sent twice, or the next commit fails
		return nil
	}
	return err
}

// repost mends what a former owner may have done on waking from a pause.
func (o *Owner) repost() {
	release := o.turn.take()
	posted := o.posted
	release()
	if slices.ContainsFunc(posted, func(n Notice) bool {
		data, _ := o.fs.ReadFile(n.Name)
		return !bytes.Equal(data, n.Data)
	}) {
		defer o.turn.take()()
		if o.Err() == nil {
			_ = o.post() // it is tried again
		}
	}
}

func (o *Owner) unpost() {
	for _, n := range slices.Backward(o.posted) {
		_ = o.fs.Remove(n.Name) // one that stays only names a server that does not answer
	}
}
