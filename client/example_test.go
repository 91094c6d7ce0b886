package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

func Example() {
	addr, stop := startServer() // stands for a running `nsd serve`
	defer stop()

	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	for _, name := range []string{"checkpoint", "heartbeat", "checkpoint"} {
		tag, err := c.AssignTag(context.Background(), name)
		if err != nil {
			panic(err)
		}
		fmt.Println(name, tag)
	}
	// Output:
	// checkpoint 2000
	// heartbeat 2001
	// checkpoint 2000
}

func ExampleClient_Tag() {
	c, stop := startClient()
	defer stop()

	_, err := c.Tag(context.Background(), "nobody assigned this")
	fmt.Println(errors.Is(err, api.NotFound))
	// Output: true
}

func ExampleWait() {
	c, stop := startClient()
	defer stop()
	ctx := context.Background()

	go func() { // another process, sooner or later
		if _, err := c.DefineType(ctx, "particle"); err != nil {
			log.Print(err)
		}
	}()
	id, err := c.Type(ctx, "particle", client.Wait(time.Minute))
	if err != nil {
		panic(err)
	}
	fmt.Println(id)
	// Output: 0
}

func ExampleClient_Peers() {
	c, stop := startClient()
	defer stop()
	ctx := context.Background()

	job, err := c.CreateJob(ctx, api.CreateJob{Name: new("simulation")})
	if err != nil {
		panic(err)
	}
	if _, err := c.ReserveVpids(ctx, job.Job, 3); err != nil {
		panic(err)
	}
	for name, err := range c.Peers(ctx, job.Job) {
		if err != nil {
			panic(err)
		}
		fmt.Println(name)
	}
	// Output:
	// 0.0.0
	// 0.0.1
	// 0.0.2
}

func ExampleClient_Dump() {
	c, stop := startClient()
	defer stop()
	ctx := context.Background()

	if _, err := c.AssignTags(ctx, []string{"checkpoint", "heartbeat"}); err != nil {
		panic(err)
	}
	if err := c.Dump(ctx, os.Stdout, "tags"); err != nil {
		panic(err)
	}
	// Output:
	// Dump of Name Service RML Tag Tracker
	// Num: 1	Tag id: 2000	Name: checkpoint
	// Num: 2	Tag id: 2001	Name: heartbeat
}

// startServer starts a cluster of one in a new folder.
func startServer() (addr string, stop func()) {
	dir, err := os.MkdirTemp("", "nsd")
	if err != nil {
		panic(err)
	}
	server, err := nsd.Start(nsd.Config{ID: "a", DataDir: dir, HTTP: "127.0.0.1:0", Raft: "127.0.0.1:0"})
	if err != nil {
		panic(err)
	}
	return server.HTTPAddr(), func() {
		server.Close()
		os.RemoveAll(dir)
	}
}

// startClient returns a client of a new cluster.
func startClient() (c *client.Client, stop func()) {
	addr, stopServer := startServer()
	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		panic(err)
	}
	return c, func() {
		c.Close()
		stopServer()
	}
}
