package mpi

import (
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
)

const forever = api.MaxPeriodMs * time.Millisecond

// untilAnswered outlasts an outage, which a rank then sees as a slow answer.
func untilAnswered[Reply any](ctx context.Context, call func() (Reply, error)) (Reply, error) {
	return launch.UntilAnswered(ctx, func(string, ...any) {}, call)
}

// collect reads a whole list, from its start again after an outage.
func collect[Item any](ctx context.Context, list iter.Seq2[Item, error]) ([]Item, error) {
	return untilAnswered(ctx, func() (all []Item, _ error) {
		for item, err := range list {
			if err != nil {
				return nil, err
			}
			all = append(all, item)
		}
		return all, nil
	})
}

func put(ctx context.Context, keys client.Meta, key string, value []byte) error {
	_, err := untilAnswered(ctx, func() (uint64, error) { return keys.Put(ctx, key, value) })
	return err
}

// putValues packs values into as few numbered keys as the cluster allows. Number 0 comes last.
func putValues(ctx context.Context, keys client.Meta, prefix string, values map[string][]byte) error {
	var parts [][]byte
	for key, value := range values {
		entry := appendSized(appendSized(nil, []byte(key)), value)
		if len(parts) == 0 || len(parts[len(parts)-1])+len(entry) > api.MaxValueBytes {
			parts = append(parts, nil)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], entry...)
	}
	for i, part := range slices.Backward(parts) {
		if err := put(ctx, keys, fmt.Sprint(prefix, i), part); err != nil {
			return err
		}
	}
	return nil
}

// unpack adds what one of those keys holds to values.
func unpack(part []byte, values map[string][]byte) {
	for len(part) > 0 {
		key, rest := cutSized(part)
		values[string(key)], part = cutSized(rest)
	}
}

func appendSized(to, data []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(data))), data...)
}

func cutSized(from []byte) (data, rest []byte) {
	size, n := binary.Uvarint(from)
	if n <= 0 || size > uint64(len(from)-n) {
		return nil, nil
	}
	return from[n:][:size:size], from[n:][size:]
}
