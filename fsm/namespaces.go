package fsm

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/notify"
)

func (t *tx) putNamespace(op api.PutNamespace) (api.Namespace, error) {
	n, err := t.all.Namespace(op.Name)
	if err != nil {
		if n, err = t.all.CreateNamespace(op.Name); err != nil {
			return api.Namespace{}, err
		}
		t.note(true)
	}
	if op.QuotaBytes != nil {
		t.note(n.QuotaBytes != *op.QuotaBytes)
		n.QuotaBytes = *op.QuotaBytes
	}
	return n.Describe(), nil
}

func namespaceIsNew(t *tx, op api.PutNamespace) bool {
	_, err := t.all.Namespace(op.Name)
	return err != nil
}

func (t *tx) deleteNamespace(op api.DeleteNamespace) (api.Empty, error) {
	err := t.all.DeleteNamespace(op.Name)
	if t.note(err == nil); err == nil {
		t.changes.All = true
		t.feed.DropNamespace(op.Name)
	}
	return api.Empty{}, err
}

func (t *tx) putToken(op api.PutToken) (api.Token, error) {
	if _, err := t.all.Namespace(op.Namespace); err != nil {
		return api.Token{}, err
	}
	token, fresh, err := t.all.Tokens.Put(op, t.wallMs)
	t.note(fresh)
	return token, err
}

func tokenIsNew(t *tx, op api.PutToken) bool { return !t.all.Tokens.Has(op.Name) }

func (t *tx) deleteToken(op api.DeleteToken) (api.Empty, error) {
	err := t.all.Tokens.Delete(op.Name)
	t.note(err == nil, notify.Tokens)
	return api.Empty{}, err
}

func (t *tx) resumeToken(op api.ResumeToken) (api.Token, error) {
	token, changed, err := t.all.Tokens.Resume(op.Name)
	t.note(changed)
	return token, err
}
