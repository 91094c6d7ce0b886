package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/api"
)

const (
	batchOpen, batchClose = `{"ops":[`, `]}`
	poolOpen, poolClose   = `{"op":"assign_tags","names":[`, `]},`
	// maxOpsBytes is the room for operations, whose last comma is not sent.
	maxOpsBytes = api.MaxBodyBytes - len(batchOpen) - len(batchClose) + len(",")
)

// A part is one caller's share of a batch.
type part struct {
	items    []byte // operations or, if pooled, names; each followed by a comma
	count    int
	pooled   bool
	needsKey bool
	gone     bool // its caller has stopped waiting
	first    int  // the index of its first item in the results, or in the pool
}

// size is the most room that p takes in a batch.
func (p *part) size() int {
	if p.pooled {
		return len(poolOpen) + len(p.items) + len(poolClose)
	}
	return len(p.items)
}

// A batch is the parts that travel in one request, under one key. The names that
// want tags are pooled in its last operation, which saves most of their cost.
type batch struct {
	parts        []*part
	count, bytes int
	ops, names   int       // in the body, and in its pool
	callers      int       // that are still waiting
	lastJoined   time.Time // when the newest of them came
	exposed      bool      // whether the body may have been applied, or soon be
	cancel       context.CancelCauseFunc

	done         chan struct{} // closed once the fields below are set
	results      []jsontext.Value
	pool         []uint32
	err, poolErr error
	mayApplyLate bool // an attempt that got no answer may yet be applied
}

func (b *batch) fits(p *part) bool {
	return b.count+p.count <= api.MaxBatch && b.bytes+p.size() <= maxOpsBytes
}

// encode drops the parts that are gone, and returns the rest with a new key if
// any of them needs one.
func (b *batch) encode() (body []byte, key string) {
	b.parts = slices.DeleteFunc(b.parts, func(p *part) bool { return p.gone })
	body = append(make([]byte, 0, len(batchOpen)+b.bytes+len(batchClose)), batchOpen...)
	body, b.ops = b.appendItems(body, false)
	var withPool []byte
	if withPool, b.names = b.appendItems(append(body, poolOpen...), true); b.names > 0 {
		body = endList(withPool, poolClose)
		b.ops++
	}
	if slices.ContainsFunc(b.parts, func(p *part) bool { return p.needsKey }) {
		key = rand.Text()
	}
	return endList(body, batchClose), key
}

// appendItems adds the parts that are pooled, or those that are not, and numbers their items.
func (b *batch) appendItems(body []byte, pooled bool) (_ []byte, count int) {
	for _, p := range b.parts {
		if p.pooled == pooled {
			body = append(body, p.items...)
			p.first = count
			count += p.count
		}
	}
	return body, count
}

// endList puts end in the place of a list's last comma.
func endList(list []byte, end string) []byte { return append(list[:len(list)-len(",")], end...) }

func (b *batch) decode(_ http.Header, body []byte) error {
	reply := struct {
		Results []jsontext.Value `json:"results"`
	}{make([]jsontext.Value, 0, b.ops)}
	if err := json.Unmarshal(body, &reply); err != nil {
		return err
	}
	if len(reply.Results) != b.ops {
		return fmt.Errorf("%d results for %d operations", len(reply.Results), b.ops)
	}
	b.results = reply.Results
	return nil
}

// settle readies the results for their callers.
func (b *batch) settle(mayApplyLate bool) {
	if b.names > 0 {
		b.decodePool()
	}
	if b.mayApplyLate = mayApplyLate; mayApplyLate {
		b.markNoSpaceUnknown()
	}
}

func (b *batch) decodePool() {
	reply, err := decodeResult[api.TagIDs](b.results[b.ops-1])
	if err == nil && len(reply.Tags) != b.names {
		err = api.OutcomeUnknown.Errorf("the server's result has %d tags for %d names", len(reply.Tags), b.names)
	}
	b.pool, b.poolErr = reply.Tags, err
}

// markNoSpaceUnknown takes back "not applied". A refusal uses up no key, so an earlier
// attempt that is still on its way could act once there is room.
func (b *batch) markNoSpaceUnknown() {
	for i, result := range b.results {
		if refusal := decodeError(result); refusal != nil && refusal.Code == api.NoSpace {
			refusal.Code = api.OutcomeUnknown
			b.results[i], _ = json.Marshal(api.ErrorReply{Error: refusal}) // it was JSON a moment ago
		}
	}
}
