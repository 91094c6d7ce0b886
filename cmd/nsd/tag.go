package main

import (
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type tagCmd struct {
	connection
	Assign tagAssignCmd `cmd:"" help:"Print the tag of each name, assigning one if the name is new."`
	Get    tagGetCmd    `cmd:"" help:"Print the tag of a name that has one."`
	Name   tagNameCmd   `cmd:"" help:"Print the name of a tag."`
	List   tagListCmd   `cmd:"" help:"List all tags."`
}

func (tagCmd) Help() string {
	return `Examples:

	nsd tag assign checkpoint
	nsd tag get checkpoint
	nsd tag list`
}

type tagAssignCmd struct{ nameList }

func (tagAssignCmd) Help() string {
	return `With no name and no --from, it assigns one new tag that has no name.

Examples:

	TAG=$(nsd tag assign checkpoint)
	nsd tag assign --from names.txt > tags.txt`
}

func (c *tagAssignCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	if c.given() {
		return c.assign(ctx, out, cl.AssignTags, func(tag uint32, name string) any {
			return api.Tag{Tag: tag, Name: name}
		})
	}
	tag, err := cl.NewTag(ctx)
	if err != nil {
		return err
	}
	out.row(api.Tag{Tag: tag}, tag)
	return nil
}

type tagGetCmd struct{ lookup }

func (tagGetCmd) Help() string {
	return `Example:

	nsd tag get checkpoint --wait 30s`
}

func (c *tagGetCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	tag, err := cl.Tag(ctx, c.Name, c.options()...)
	if err != nil {
		return err
	}
	out.row(api.Tag{Tag: tag, Name: c.Name}, tag)
	return nil
}

type tagNameCmd struct {
	Tag uint32 `arg:"" help:"The tag's number."`
	staleFlag
}

func (c *tagNameCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	name, err := cl.TagName(ctx, c.Tag, c.options()...)
	if err == nil {
		out.row(api.Tag{Tag: c.Tag, Name: name}, name)
	}
	return err
}

var tagRows = layout[api.Tag]{
	"TAG NAME",
	func(t api.Tag) []any { return []any{t.Tag, t.Name} },
}

type tagListCmd struct{ staleFlag }

func (c *tagListCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	return tagRows.printAll(out, cl.Tags(ctx, c.options()...))
}
