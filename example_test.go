package nsd_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/client"
)

// The first server founds a cluster alone, and the others join it.
func ExampleStart() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "nsd-example-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	var addr string
	for _, id := range []string{"a", "b", "c"} {
		server, err := nsd.Start(nsd.Config{
			ID:      id,
			DataDir: filepath.Join(dir, id),
			HTTP:    "127.0.0.1:0",
			Raft:    "127.0.0.1:0",
			Join:    addr,
			Logger:  slog.New(slog.DiscardHandler),
		})
		if err != nil {
			log.Panic(err)
		}
		defer server.Close()
		if err := server.Ready(ctx); err != nil {
			log.Panic(err)
		}
		addr = server.HTTPAddr()
	}

	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()
	fmt.Println(c.AssignTag(ctx, "checkpoint"))
	// Output: 2000 <nil>
}
