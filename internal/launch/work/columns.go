package work

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/work/sweep"
)

// columns finds the values of a worker's {column} arguments.
type columns struct {
	args []string
	meta client.Meta // the job's

	headers, unknownWords sync.Map // sets: the keys of the job's tables, and what was warned of
}

// of returns each {column} and its value, if the payload is a row of a table.
func (c *columns) of(ctx context.Context, payload []byte, notef func(string, ...any)) ([]string, error) {
	if !slices.ContainsFunc(c.args, func(arg string) bool { return strings.Count(arg, "{") > strings.Count(arg, "{}") }) {
		return nil, nil
	}
	row, ok := sweep.ParseRow(payload)
	if !ok {
		return nil, nil
	}
	key, _ := row.Header.Meta()
	if _, known := c.headers.Load(key); known {
		return row.Replacements(), nil
	}
	if _, err := c.meta.Get(ctx, key); errors.Is(err, api.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, word := range row.Header.Unknown(c.args) {
		if _, said := c.unknownWords.LoadOrStore(word, nil); !said {
			notef("warning: %s is no column, so it stays as it is; the columns are %.500q", word, strings.Join(row.Header, ", "))
		}
	}
	c.headers.Store(key, nil)
	return row.Replacements(), nil
}
