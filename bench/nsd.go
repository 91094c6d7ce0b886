//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type nsd struct{ binary string }

func (nsd) String() string { return "nsd" }

func (s nsd) command(c *cluster, n *node) ([]string, error) {
	return s.serve(c, n, func(n *node) string { return n.peer }), nil
}

// serve returns the command line of a server that reaches each founder at raftAddr.
func (s nsd) serve(c *cluster, n *node, raftAddr func(*node) string) []string {
	var peers []string
	for _, p := range c.nodes {
		peers = append(peers, nsdName(p)+"="+raftAddr(p))
	}
	return []string{
		s.binary, "serve", "--id", nsdName(n), "--data-dir", n.dir,
		"--http", n.client, "--raft", n.peer, "--peers", strings.Join(peers, ","),
	}
}

func nsdName(n *node) string { return fmt.Sprint("n", n.id) }

func (nsd) probe(ctx context.Context, n *node) (bool, error) {
	if _, err := n.get(ctx, "/readyz"); err != nil {
		return false, err
	}
	status, err := nsdStatus(ctx, n)
	return status.State == api.Leader, err
}

func nsdStatus(ctx context.Context, n *node) (status api.Status, err error) {
	body, err := n.get(ctx, "/v1/status")
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

func (nsd) fill(ctx context.Context, c *cluster, count int) error {
	const senders = 4 // a client has one request in flight
	clients := make(chan *client.Client, senders)
	for range senders {
		cl, err := nsdClient(c)
		if err != nil {
			return err
		}
		defer cl.Close()
		clients <- cl
	}
	err := inBulk(ctx, c, count, api.MaxBatch, senders, func(names []string) error {
		cl := <-clients
		defer func() { clients <- cl }()
		tags, err := cl.AssignTags(ctx, names)
		for _, tag := range tags {
			err = errors.Join(err, c.ids.add(uint64(tag)))
		}
		return err
	})
	if err == nil {
		_, err = (<-clients).Tag(ctx, nameOf(c.names.Load()))
	}
	return err
}

// outlast returns the plain client, which retries by itself.
func (nsd) outlast(ctx context.Context, c *cluster, leader *node) (*driver, error) {
	return nsdGo(ctx, c, leader)
}

func nsdClient(c *cluster) (*client.Client, error) {
	return client.New(client.Config{Addrs: addrs(c.nodes...)})
}

func nsdGo(_ context.Context, c *cluster, _ *node) (*driver, error) {
	cl, err := nsdClient(c)
	if err != nil {
		return nil, err
	}
	assign := func(ctx context.Context, name string) (uint64, error) {
		tag, err := cl.AssignTag(ctx, name)
		return uint64(tag), err
	}
	return &driver{assign: assign, lookup: assign, ids: &c.ids, close: cl.Close}, nil
}

// nsdHTTP makes a request for each call, on connections that it keeps.
func nsdHTTP(_ context.Context, c *cluster, leader *node) (*driver, error) {
	transport := &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}
	url := "http://" + leader.client + "/v1/tags"
	assign := func(ctx context.Context, name string) (uint64, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"name":"`+name+`"}`))
		if err != nil {
			return 0, err
		}
		body, err := exchange(transport.RoundTrip, req)
		if err != nil {
			return 0, err
		}
		var tag api.Tag
		err = json.Unmarshal(body, &tag)
		return uint64(tag.Tag), err
	}
	return &driver{assign: assign, lookup: assign, ids: &c.ids, close: transport.CloseIdleConnections}, nil
}
