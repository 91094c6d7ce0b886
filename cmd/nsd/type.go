package main

import (
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type typeCmd struct {
	connection
	Define typeDefineCmd `cmd:"" help:"Print the datatype ID of each name, defining one if the name is new."`
	Get    typeGetCmd    `cmd:"" help:"Print the ID of a datatype that is defined."`
	Name   typeNameCmd   `cmd:"" help:"Print the name of a datatype."`
	List   typeListCmd   `cmd:"" help:"List all datatypes."`
}

func (typeCmd) Help() string {
	return `Examples:

	nsd type define particle field
	nsd type get particle --wait 30s
	nsd type list`
}

type typeDefineCmd struct{ nameList }

func (typeDefineCmd) Help() string {
	return `There are 254 IDs until "nsd limits set --max-type" raises that.

Examples:

	TYPE=$(nsd type define particle)
	nsd type define --from types.txt`
}

func (c *typeDefineCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	return c.assign(ctx, out, cl.DefineTypes, func(id uint32, name string) any {
		return api.Type{Type: id, Name: name}
	})
}

type typeGetCmd struct{ lookup }

func (c *typeGetCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	id, err := cl.Type(ctx, c.Name, c.options()...)
	if err != nil {
		return err
	}
	out.row(api.Type{Type: id, Name: c.Name}, id)
	return nil
}

type typeNameCmd struct {
	Type uint32 `arg:"" help:"The datatype's ID."`
	staleFlag
}

func (c *typeNameCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	name, err := cl.TypeName(ctx, c.Type, c.options()...)
	if err == nil {
		out.row(api.Type{Type: c.Type, Name: name}, name)
	}
	return err
}

var typeRows = layout[api.Type]{
	"TYPE NAME",
	func(t api.Type) []any { return []any{t.Type, t.Name} },
}

type typeListCmd struct{ staleFlag }

func (c *typeListCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	return typeRows.printAll(out, cl.Types(ctx, c.options()...))
}
