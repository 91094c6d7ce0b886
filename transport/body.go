package transport

import (
	"bytes"
	"errors"
	"io"
	"os"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/api"
)

// bind fills the struct that into points to from the path, query and body.
func (c *call) bind(sh *shape, into any) error {
	v := reflect.ValueOf(into).Elem()
	if err := c.bindURL(sh, v); err != nil || c.r.ContentLength == 0 {
		return err
	}
	buf := newBuffer()
	defer freeBuffer(buf)
	if err := c.readBody(buf, anyBody); err != nil {
		return err
	}
	return sh.decodeBody(buf.Bytes(), v)
}

// A bodyLimit is how large a body may be, and the refusal of a larger one.
type bodyLimit struct {
	bytes int
	err   error
}

var (
	anyBody = bodyLimit{api.MaxBodyBytes,
		api.TooLarge.Errorf("the body is over the limit of %d bytes (1 MiB); send less in each request", api.MaxBodyBytes)}
	valueBody = bodyLimit{api.MaxValueBytes,
		api.TooLarge.Errorf("the value is over the limit of %d bytes (256 KiB); split it over several keys", api.MaxValueBytes)}
)

// rawEndpoint returns a route whose body is not JSON. handle may keep the body.
func rawEndpoint[P any](pattern string, limit bodyLimit, handle func(c *call, params P, body []byte) error) route {
	input := shapeOf[P]()
	return route{pattern: pattern, input: input, handle: func(c *call) error {
		var params P
		if err := c.bindURL(input, reflect.ValueOf(&params).Elem()); err != nil {
			return err
		}
		var body bytes.Buffer
		if err := c.readBody(&body, limit); err != nil {
			return err
		}
		return handle(c, params, body.Bytes())
	}}
}

// readBody counts bytes as they arrive, so a length that is only promised holds nothing.
func (c *call) readBody(buf *bytes.Buffer, limit bodyLimit) error {
	if c.r.ContentLength > int64(limit.bytes) {
		return limit.err
	}
	for {
		buf.Grow(bytes.MinRead)
		spare := buf.AvailableBuffer()
		n, err := c.r.Body.Read(spare[:cap(spare)])
		buf.Write(spare[:n])
		if buf.Len() > limit.bytes {
			return limit.err
		}
		if err := c.hold(n); err != nil {
			return err
		}
		switch {
		case errors.Is(err, io.EOF):
			c.bodyRead = true
			return c.guard.checkGrant(c.grant)
		case errors.Is(err, os.ErrDeadlineExceeded):
			return api.BadRequest.Errorf("the body did not arrive within %v; send the request again", c.http.ReadTimeout)
		case err != nil:
			return api.BadRequest.Errorf("the body is cut short or badly framed; send the request again")
		}
	}
}

// A decoder reads JSON from memory.
type decoder struct {
	jsontext.Decoder
	source bytes.Buffer
}

var (
	decoders = sync.Pool{New: func() any { return new(decoder) }}
	strict   = json.RejectUnknownMembers(true)
)

func newDecoder(data []byte) *decoder {
	d := decoders.Get().(*decoder)
	d.start(data)
	return d
}

func (d *decoder) start(data []byte) {
	d.source = *bytes.NewBuffer(data)
	d.Reset(&d.source, strict)
}

func (d *decoder) free() {
	d.start(nil)
	decoders.Put(d)
}

const jsonSpace = " \t\r\n"

// decodeBody sets the fields of v that travel in the body.
func (sh *shape) decodeBody(body []byte, v reflect.Value) error {
	body = bytes.TrimRight(bytes.TrimPrefix(body, []byte("\ufeff")), jsonSpace)
	if len(body) == 0 {
		return nil
	}
	d := newDecoder(body)
	defer d.free()
	if err := d.eachMember(func(name string) error { return sh.decodeBodyField(d, name, v) }); err != nil {
		return explain(err, "")
	}
	if d.InputOffset() < int64(len(body)) {
		return api.BadRequest.Errorf("the body goes on after its JSON object, at byte %d; send one object", d.InputOffset())
	}
	return nil
}

func (sh *shape) decodeBodyField(d *decoder, name string, v reflect.Value) error {
	i := sh.find(name)
	if i < 0 {
		return api.BadRequest.Errorf("unknown field %q; %s", clip(name), sh.choices(inBody))
	}
	f := sh.fields[i]
	if f.in != inBody {
		return api.BadRequest.Errorf("the field %q belongs in the %s, not in the body", name, f.in)
	}
	return d.decodeField(f, v)
}

func (d *decoder) decodeField(f field, v reflect.Value) error {
	return json.UnmarshalDecode(&d.Decoder, v.FieldByIndex(f.index).Addr().Interface())
}

var errNotObject = errors.New("not an object")

// eachMember reads an object. For each name it calls visit, which reads the value.
func (d *decoder) eachMember(visit func(name string) error) error {
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != '{' {
		return errNotObject
	}
	for {
		if token, err = d.ReadToken(); err != nil || token.Kind() == '}' {
			return err
		}
		if err := visit(token.String()); err != nil {
			return err
		}
	}
}
