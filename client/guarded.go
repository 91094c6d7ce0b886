package client

import (
	"context"
	"crypto/rand"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/api"
)

// A Result is what became of one operation of [Client.Batch].
type Result struct {
	// Err is the operation's own refusal, which stops none of the others.
	Err   error
	reply jsontext.Value
}

// Decode stores the operation's reply in the value that into points to, or returns Err.
func (r Result) Decode(into any) error {
	if r.Err != nil {
		return r.Err
	}
	return json.Unmarshal(r.reply, into)
}

// Batch applies operations in order, with no other write between them. If a condition does
// not hold it applies none, and is [api.Fenced] for a lock or [api.PreconditionFailed] for a key.
func (c *Client) Batch(ctx context.Context, conditions []api.Condition, ops ...api.Op) ([]Result, error) {
	body, err := encodeBatch(conditions, ops)
	if err != nil {
		return nil, err
	}
	b := &batch{ops: len(ops)}
	r := &request{method: http.MethodPost, path: "/v1/batch", body: body, key: rand.Text(), writes: true, decode: b.decode}
	if err := c.do(ctx, r); err != nil {
		return nil, err
	}
	b.settle(r.mayApplyLate)
	results := make([]Result, len(ops))
	for i, result := range b.results {
		results[i].reply, results[i].Err = decodeResult[jsontext.Value](result)
	}
	return results, nil
}

func encodeBatch(conditions []api.Condition, ops []api.Op) ([]byte, error) {
	if err := api.CheckConditions(conditions); err != nil {
		return nil, err
	}
	whole := struct {
		If  []api.Condition  `json:"if,omitempty"`
		Ops []jsontext.Value `json:"ops"`
	}{If: conditions}
	for _, op := range ops {
		encoded, err := encodeOp(op)
		if err != nil {
			return nil, err
		}
		whole.Ops = append(whole.Ops, endList(encoded, ""))
	}
	body, err := json.Marshal(whole)
	if len(body) > api.MaxBodyBytes {
		return nil, api.TooLarge.Errorf("the batch takes %d bytes and a request holds %d; split it", len(body), api.MaxBodyBytes)
	}
	return body, err
}

// writeIf is [write] under conditions, which other callers' operations must not share.
func writeIf[Reply any](ctx context.Context, c *Client, conditions []api.Condition, op api.Op) (reply Reply, err error) {
	if len(conditions) == 0 {
		return write[Reply](ctx, c, op)
	}
	results, err := c.Batch(ctx, conditions, op)
	if err == nil {
		err = results[0].Decode(&reply)
	}
	return reply, err
}
