package client

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/api"
)

// writeEach applies an operation that dedupes for each name, and returns the IDs
// up to the first failure.
func writeEach[Reply any](
	ctx context.Context, c *Client, names []string, op func(string) api.Op, id func(Reply) uint32,
) ([]uint32, error) {
	encode := func(name string) ([]byte, error) { return encodeOp(op(name)) }
	return inParts(names, encode, func(p *part, _ []string) (ids []uint32, _ error) {
		b, err := c.submit(ctx, p)
		if err != nil {
			return nil, err
		}
		for _, result := range b.results[p.first:][:p.count] {
			reply, err := decodeResult[Reply](result)
			if err != nil {
				return ids, err
			}
			ids = append(ids, id(reply))
		}
		return ids, nil
	})
}

// inParts sends names, as many at a time as fit in a batch, and returns the IDs
// up to the first failure.
func inParts(
	names []string, encode func(string) ([]byte, error), send func(*part, []string) ([]uint32, error),
) ([]uint32, error) {
	ids := make([]uint32, 0, len(names))
	for len(ids) < len(names) {
		rest := names[len(ids):]
		p, err := fillPart(rest, encode)
		if err != nil {
			return ids, err
		}
		more, err := send(p, rest[:p.count])
		if ids = append(ids, more...); err != nil {
			return ids, err
		}
	}
	return ids, nil
}

// fillPart encodes as many names as fit in a batch, pooled or not. It stops before
// a bad name, which is an error only once it is the first.
func fillPart(names []string, encode func(string) ([]byte, error)) (*part, error) {
	const room = maxOpsBytes - len(poolOpen) - len(poolClose)
	first, err := encode(names[0])
	if err != nil {
		return nil, err
	}
	p := &part{items: first, count: 1}
	for _, name := range names[1:min(len(names), api.MaxBatch)] {
		item, err := encode(name)
		if err != nil || len(p.items)+len(item) > room {
			break
		}
		p.items = append(p.items, item...)
		p.count++
	}
	return p, nil
}

// encodeName returns a valid name as an item of a pool, with a comma after it.
func encodeName(name string) ([]byte, error) {
	if err := api.CheckName("name", name); err != nil {
		return nil, err
	}
	item, err := jsontext.AppendQuote(make([]byte, 0, len(name)+len(`"",`)), name)
	return append(item, ','), err
}
