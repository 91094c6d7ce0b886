package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsd/nsd/api"
)

// nameList is embedded by the commands that take many names.
type nameList struct {
	Names []string `arg:"" optional:"" name:"name" help:"Names; put -- before one that begins with a dash."`
	From  *string  `placeholder:"FILE" help:"Also read names from this file, one a line; - is standard input."`
}

func (l nameList) given() bool { return len(l.Names) > 0 || l.From != nil }

// read returns the arguments, then the file's lines. It checks them all, so that
// a bad one is found before an ID is spent on any.
func (l nameList) read() ([]string, error) {
	if !l.given() {
		return nil, usageError{errors.New("give one or more names, or --from FILE")}
	}
	names := []string{}
	add := func(name string) error {
		names = append(names, name)
		return api.CheckName("name", name)
	}
	for _, name := range l.Names {
		if err := add(name); err != nil {
			return nil, err
		}
	}
	if l.From == nil {
		return names, nil
	}
	if err := readItems(*l.From, "name", api.MaxNameBytes, add); err != nil {
		return nil, err
	}
	return names, nil
}

// An idSource returns the IDs of names in order or, on failure, of those that
// came before it.
type idSource func(ctx context.Context, names []string) ([]uint32, error)

// assign prints each name's ID as soon as its batch is committed. The reply is
// what --json prints for one name.
func (l nameList) assign(ctx context.Context, out *printer, source idSource, reply func(id uint32, name string) any) error {
	names, err := l.read()
	if err != nil {
		return err
	}
	progress := newProgress(len(names))
	done := 0
	for batch := range slices.Chunk(names, api.MaxBatch) {
		ids, err := source(ctx, batch)
		progress.clear()
		for i, id := range ids {
			out.row(reply(id, batch[i]), id)
		}
		done += len(ids)
		if err != nil && done > 0 {
			return fmt.Errorf("stopped after %d of %d names (running it again is safe): %w", done, len(names), err)
		}
		if err != nil {
			return err
		}
		if err := out.flush(); err != nil {
			return err
		}
		progress.show(done)
	}
	return nil
}
