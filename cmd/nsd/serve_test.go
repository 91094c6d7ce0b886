package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestSIGTERMHandsTheLeadershipOver(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	nsdOutput(t, c, "tag", "assign", "before")
	old := c.Leader()
	old.Stop()

	// The successor is there by the time the old leader has gone, with no wait.
	var leaders []string
	for _, n := range c.Live() {
		if status, err := n.Status(); err == nil && status.State == api.Leader {
			leaders = append(leaders, n.ID)
		}
		// Failover after a crash is quick too, so rule that out.
		if strings.Contains(n.Log(), "the leader is gone") {
			t.Errorf("%s had to find out for itself that the leader was gone", n.ID)
		}
	}
	if len(leaders) != 1 {
		t.Errorf("when %s had exited, the leaders were %v", old.ID, leaders)
	}
	if got := nsdOutput(t, c, "tag", "assign", "before", "after"); got != "2000\n2001\n" {
		t.Errorf("got the tags %q", got)
	}
}

func TestARemovedLeaderAnswersAndThenExits(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	old := c.Leader()
	nsdOutput(t, c, "cluster", "remove", old.ID)
	if code := old.Wait(); code != exitFailed || !regexp.MustCompile(`(?m)^nsd: .*removed`).MatchString(old.Log()) {
		t.Errorf("it exited with %d; want 1, and the cause", code)
	}
}

func TestAHealthyServerIsQuietAndOutlivesSIGHUP(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 1)
	n := c.Nodes[0]
	n.Signal(syscall.SIGHUP)
	for i := range 20 {
		nsdOutput(t, c, "tag", "assign", fmt.Sprint("name-", i))
	}
	n.Stop()
	if log := n.Log(); strings.Count(log, "\n") > 10 || strings.Contains(log, "level=WARN") || strings.Contains(log, "level=ERROR") {
		t.Errorf("it logged:\n%s", log)
	}
}

func TestDevKeepsItsStateAcrossARestart(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), freeDevPort(t)
	for i, name := range []string{"first", "second"} {
		dev := testcluster.Command(t, "dev", "--data-dir", dir, "--port", strconv.Itoa(port))
		lines := startWithOutput(t, dev)
		if !lines.Scan() || !strings.HasPrefix(lines.Text(), "Three servers are ready") {
			t.Fatalf("it began with %q", lines.Text())
		}
		for node := range devIDs {
			addr := fmt.Sprint("127.0.0.1:", port+2*node)
			got, err := testcluster.Command(t, "tag", "assign", name, "--addr", addr, "--timeout", "1m").CombinedOutput()
			if err != nil || string(got) != fmt.Sprintln(api.FirstTag+i) {
				t.Errorf("%s on %s: got %q, %v", name, addr, got, err)
			}
		}
		if err := dev.Process.Signal(syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		for lines.Scan() {
			if strings.Contains(lines.Text(), "level=") {
				t.Errorf("it logged: %s", lines.Text())
			}
		}
		if err := dev.Wait(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDevRefusesOtherPortsThanItBeganWith(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	stop() // each run ends as soon as it has started
	dev := devCmd{DataDir: t.TempDir(), Port: uint16(freeDevPort(t))}
	if err := dev.Run(ctx); err != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintf("runs with --port %d;", dev.Port)
	dev.Port--
	if err := dev.Run(ctx); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v; want %q", err, want)
	}
}

// freeDevPort finds six free ports in a row on 127.0.0.1.
func freeDevPort(t *testing.T) int {
	t.Helper()
	for first, free := 30000+rand.IntN(2000), 0; first < 32700; {
		ln, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+free))
		if err != nil {
			first, free = first+free+1, 0
			continue
		}
		ln.Close()
		if free++; free == 2*len(devIDs) {
			return first
		}
	}
	t.Fatal("no six ports in a row are free")
	return 0
}
