package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"

	"github.com/nsd/nsd/api"
)

// AssignTag returns the tag of name, which is new if the name is.
func (c *Client) AssignTag(ctx context.Context, name string) (uint32, error) {
	tags, err := c.AssignTags(ctx, []string{name})
	if err != nil {
		return 0, err
	}
	return tags[0], nil
}

// NewTag returns a new tag that has no name.
func (c *Client) NewTag(ctx context.Context) (uint32, error) {
	tag, err := write[api.Tag](ctx, c, api.AssignTag{})
	return tag.Tag, err
}

// AssignTags assigns the tags of any number of names, in order. With an error
// it returns the tags before the name that failed. Some later names may have
// been assigned too, and it is safe to send them all again.
func (c *Client) AssignTags(ctx context.Context, names []string) ([]uint32, error) {
	return inParts(names, encodeName, func(p *part, names []string) ([]uint32, error) {
		p.pooled = true
		b, err := c.submit(ctx, p)
		switch {
		case err != nil:
			return nil, err
		case b.poolErr == nil:
			return b.pool[p.first:][:p.count], nil
		case errors.Is(b.poolErr, api.Exhausted), errors.Is(b.poolErr, api.NoSpace):
			return c.assignSingly(ctx, names, b.mayApplyLate)
		}
		return nil, b.poolErr
	})
}

// assignSingly follows the refusal of a whole pool, which another caller's name may
// have caused. If that is in doubt, no failure here can say "not applied".
func (c *Client) assignSingly(ctx context.Context, names []string, mayApplyLate bool) ([]uint32, error) {
	tags, err := writeEach(ctx, c, names,
		func(name string) api.Op { return api.AssignTag{Name: &name} },
		func(tag api.Tag) uint32 { return tag.Tag })
	if err != nil && mayApplyLate && !isDefinite(err, true) {
		err = noAnswer(ctx, api.OutcomeUnknown, "%s", api.AsError(err).Message)
	}
	return tags, err
}

// Tag returns the tag of name, or [api.NotFound]. It takes [Wait].
func (c *Client) Tag(ctx context.Context, name string, opts ...Option) (uint32, error) {
	tag, err := getNamed[api.Tag](ctx, c, "/v1/tags/", name, opts)
	return tag.Tag, err
}

// TagName returns the name of a tag, which is empty if it was assigned with none, or [api.NotFound].
func (c *Client) TagName(ctx context.Context, tag uint32, opts ...Option) (string, error) {
	return c.nameOf(ctx, "tag", tag, opts)
}

func (c *Client) nameOf(ctx context.Context, kind string, id uint32, opts []Option) (string, error) {
	type named struct {
		Name string `json:"name"`
	}
	for found, err := range list[named](ctx, c, "/v1/"+kind+"s", url.Values{kind: {fmt.Sprint(id)}}, opts) {
		return found.Name, err
	}
	return "", api.NotFound.Errorf("there is no %s %d in this namespace", kind, id)
}

// Tags lists all tags in order.
func (c *Client) Tags(ctx context.Context, opts ...Option) iter.Seq2[api.Tag, error] {
	return list[api.Tag](ctx, c, "/v1/tags", nil, opts)
}

// DefineType returns the datatype ID of name, which is new if the name is.
func (c *Client) DefineType(ctx context.Context, name string) (uint32, error) {
	t, err := write[api.Type](ctx, c, api.DefineType{Name: name})
	return t.Type, err
}

// DefineTypes does for datatypes what [Client.AssignTags] does for tags.
func (c *Client) DefineTypes(ctx context.Context, names []string) ([]uint32, error) {
	return writeEach(ctx, c, names,
		func(name string) api.Op { return api.DefineType{Name: name} },
		func(t api.Type) uint32 { return t.Type })
}

// Type returns the datatype ID of name, or [api.NotFound]. It takes [Wait].
func (c *Client) Type(ctx context.Context, name string, opts ...Option) (uint32, error) {
	t, err := getNamed[api.Type](ctx, c, "/v1/types/", name, opts)
	return t.Type, err
}

// TypeName returns the name of a datatype, or [api.NotFound].
func (c *Client) TypeName(ctx context.Context, id uint32, opts ...Option) (string, error) {
	return c.nameOf(ctx, "type", id, opts)
}

// Types lists all datatypes in order.
func (c *Client) Types(ctx context.Context, opts ...Option) iter.Seq2[api.Type, error] {
	return list[api.Type](ctx, c, "/v1/types", nil, opts)
}
