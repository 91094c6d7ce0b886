package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/signal"
	"syscall"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/transport"
)

type uiCmd struct {
	Port uint16 `placeholder:"N" help:"The port on 127.0.0.1. Default: a free one."`
	connection
}

func (uiCmd) Help() string {
	return `It prints the page's address, and serves it until Ctrl-C. Only you are let in, and only to read.

Examples:

	nsd ui
	nsd ui --state-dir lr-sweep --port 7500    # then, on your own machine: ssh -L 7500:127.0.0.1:7500 HOST`
}

func (c *uiCmd) Run(ctx context.Context, out *printer) error {
	t, err := c.target()
	if err != nil {
		return err
	}
	page := url.URL{Scheme: "http"}
	if t.Namespace != "" { // it goes in the address, so that the page's menu can change it
		page.RawQuery, t.Namespace = url.Values{"namespace": {t.Namespace}}.Encode(), ""
	}
	if c.conn, err = t.Command(); err != nil {
		return err
	}
	if _, err := c.conn.Client.Get(ctx, "/v1/spaces", page.Query(), client.Stale()); err != nil {
		return err
	}
	l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), c.Port)))
	if err != nil {
		return fmt.Errorf("%w; give another --port, or none", err)
	}
	defer l.Close()

	secret := rand.Text()
	relay := transport.NewRelay(secret, func(ctx context.Context, path string, query url.Values) ([]byte, error) {
		return c.conn.Client.Get(ctx, path, query)
	})
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, func() { relay.Close() })

	page.Host, page.Path = l.Addr().String(), "/"+secret+"/ui/"
	out.row(map[string]string{"url": page.String()}, page.String())
	if err := out.flush(); err != nil {
		return err
	}
	host, _ := os.Hostname()
	fmt.Fprintf(os.Stderr, "nsd: to open it on another machine, run there: ssh -N -L %d:%s %s\n",
		l.Addr().(*net.TCPAddr).Port, l.Addr(), cmp.Or(host, "HOST"))
	if err := relay.Serve(l); ctx.Err() == nil {
		return err
	}
	return nil
}
