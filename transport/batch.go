package transport

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

// A batchOp is a kind of operation that a batch may hold.
type batchOp struct {
	name  string
	shape *shape
	typ   reflect.Type
	needs audience // as on its own route
}

// batchOps has every kind, by name.
type batchOps map[string]*batchOp

type batchRequest struct {
	If  []api.Condition `json:"if"`
	Ops rawOps          `json:"ops"`
}

type batchReply struct {
	Results []any `json:"results"`
}

// rawOps is a list that is refused as soon as it proves too long.
type rawOps []jsontext.Value

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (ops *rawOps) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != '[' {
		return errNoOps
	}
	for *ops = (rawOps{}); d.PeekKind() != ']'; {
		op, err := d.ReadValue()
		if err != nil {
			return err
		}
		if len(*ops) == api.MaxBatch {
			return api.TooLarge.Errorf("ops has more than the limit of %d operations; split the batch", api.MaxBatch)
		}
		*ops = append(*ops, op.Clone())
	}
	_, err = d.ReadToken()
	return err
}

var errNoOps = api.BadRequest.Errorf(`the field "ops" is missing or not a list; give a list of operations`)

// batch returns the route that takes the operations of all the others. It is also
// the only way to [api.AssignTags].
func batch(pattern string, others []route) route {
	kinds := batchOps{}
	own := batched[api.AssignTags](endpoint(pattern, func(c *call, req batchRequest) error {
		ops, err := kinds.decodeAll(req.Ops)
		if err := cmp.Or(err, api.CheckConditions(req.If)); err != nil {
			return err
		}
		return c.applyBatch(kinds, req.If, ops)
	})).allow(writers)
	for _, rt := range append(slices.Clip(others), own) {
		if rt.op != nil {
			rt.op.needs = rt.needs
			kinds[rt.op.name] = rt.op
		}
	}
	return own
}

// applyBatch commits the operations that are valid and allowed, and answers each other one in its place.
func (c *call) applyBatch(kinds batchOps, conditions []api.Condition, ops []api.Op) error {
	replies := make([]any, len(ops))
	valid := make([]api.Op, 0, len(ops))
	// A key's first results are decoded by the operations of its retry. So what the key
	// stands for must settle those, and leaves out any that another token could have logged.
	asked := ops[:0]
	for i, op := range ops {
		if err := op.Validate(); err != nil {
			replies[i], asked = api.ErrorReply{Error: api.AsError(err)}, append(asked, op)
			continue
		}
		switch known, err := c.restrict(op, kinds[op.OpName()].needs); {
		case errors.Is(err, api.Forbidden):
			replies[i] = api.ErrorReply{Error: api.AsError(err)}
		case err != nil:
			return err
		case known != nil:
			replies[i] = known
		default:
			valid, asked = append(valid, op), append(asked, op)
		}
	}
	cmd := fsm.Command{If: conditions, Ops: valid, Batch: true}
	if len(valid) < len(asked) {
		cmd.Asked = asked
	}
	outcome, err := c.submit(cmd)
	if err != nil {
		return err
	}
	results := outcome.Results
	for i := range replies {
		if replies[i] == nil {
			replies[i], results = replyOf(results[0]), results[1:]
		}
		if refused, ok := replies[i].(api.ErrorReply); ok {
			c.noteRefusal(refused.Error)
		}
	}
	return c.reply(batchReply{replies})
}

func replyOf(r fsm.Result) any {
	if r.Err != nil {
		return api.ErrorReply{Error: r.Err}
	}
	return r.Reply
}

func (kinds batchOps) decodeAll(raw rawOps) (ops []api.Op, err error) {
	if raw == nil {
		return nil, errNoOps
	}
	d := newDecoder(nil)
	defer d.free()
	ops = make([]api.Op, len(raw))
	for i, object := range raw {
		if ops[i], err = kinds.decode(d, object); err != nil {
			within := fmt.Sprintf("ops[%d]", i)
			if refusal, ok := errors.AsType[*api.Error](err); ok {
				return nil, refusal.Code.Errorf("%s: %s", within, refusal.Message)
			}
			return nil, explain(err, within)
		}
	}
	return ops, nil
}

func (kinds batchOps) decode(d *decoder, object jsontext.Value) (api.Op, error) {
	d.start(object)
	name, err := d.findOpName()
	if err != nil {
		return nil, err
	}
	kind := kinds[name]
	if kind == nil {
		known := strings.Join(slices.Sorted(maps.Keys(kinds)), ", ")
		if name == "" {
			return nil, api.BadRequest.Errorf(`the field "op" is missing; give one of %s`, known)
		}
		return nil, api.BadRequest.Errorf("unknown op %q; give one of %s", clip(name), known)
	}
	d.start(object)
	return kind.decode(d)
}

var errFound = errors.New("found")

// findOpName reads no further than the member "op", which is usually the first.
func (d *decoder) findOpName() (op string, err error) {
	err = d.eachMember(func(name string) error {
		if name != "op" {
			return d.SkipValue()
		}
		if err := json.UnmarshalDecode(&d.Decoder, &op); err != nil {
			return err
		}
		return errFound
	})
	if errors.Is(err, errFound) {
		err = nil
	}
	return op, err
}

func (kind *batchOp) decode(d *decoder) (api.Op, error) {
	v := reflect.New(kind.typ).Elem()
	var given fieldSet
	err := d.eachMember(func(name string) error {
		if name == "op" {
			return d.SkipValue()
		}
		i := kind.shape.find(name)
		if i < 0 {
			return api.BadRequest.Errorf("unknown field %q; %s", clip(name), kind.shape.choices(inPath, inQuery, inBody))
		}
		if d.PeekKind() != 'n' {
			given |= 1 << i
		}
		return d.decodeField(kind.shape.fields[i], v)
	})
	if err != nil {
		return nil, err
	}
	// Zero is a real ID, so it cannot stand for one that was left out.
	for i, f := range kind.shape.fields {
		if f.in == inPath && given&(1<<i) == 0 {
			return nil, api.BadRequest.Errorf("the field %q is missing; %s needs it", f.name, kind.name)
		}
	}
	return v.Interface().(api.Op), nil
}
