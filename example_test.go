package nsd_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/client"
)

// This server is a cluster of one. For a cluster of three, give each the same Peers.
func ExampleStart() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "nsd-example-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	server, err := nsd.Start(nsd.Config{
		ID:      "a",
		DataDir: dir,
		HTTP:    "127.0.0.1:0",
		Raft:    "127.0.0.1:0",
		Logger:  slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()
	if err := server.Ready(ctx); err != nil {
		log.Panic(err)
	}

	c, err := client.New(client.Config{Addrs: []string{server.HTTPAddr()}})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()
	fmt.Println(c.AssignTag(ctx, "checkpoint"))
	// Output: 2000 <nil>
}
