package main

import "github.com/nsd/nsd"

type versionCmd struct {
	JSON bool `help:"Print the result as one line of JSON."`
}

func (versionCmd) Run(out *printer) error {
	out.row(map[string]string{"version": nsd.Version()}, "nsd "+nsd.Version())
	return out.flush()
}
