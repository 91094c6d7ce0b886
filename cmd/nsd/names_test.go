package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// call sends one request to one node, with none of the client's retries.
func call(ctx context.Context, n *testcluster.Node, method, path, key string) (status int, body string, err error) {
	req, err := http.NewRequestWithContext(ctx, method, n.URL(path), nil)
	if err != nil {
		return 0, "", err
	}
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	return resp.StatusCode, strings.TrimSpace(string(reply)), err
}

// firstAnswer asks until the node gives a reply that is not "try again".
func firstAnswer(t *testing.T, n *testcluster.Node, method, path, key string) (body string) {
	t.Helper()
	testcluster.Eventually(t, n.ID+" to answer", func() (err error) {
		var status int
		if status, body, err = call(t.Context(), n, method, path, key); status >= http.StatusInternalServerError {
			return errors.New(body)
		}
		return err
	})
	return body
}

// nsdOutput runs a client command that must succeed.
func nsdOutput(t *testing.T, c *testcluster.Cluster, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := testcluster.Command(t, append(args, connectionFlags(c)...)...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil || stderr.Len() > 0 {
		t.Fatalf("nsd %s: %v: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(stdout)
}

func connectionFlags(c *testcluster.Cluster) []string {
	return []string{"--addr", strings.Join(c.Addrs(), ","), "--timeout", testcluster.Patience.String()}
}

func TestRetryAfterALostReplyAndALostLeaderGetsTheSameTag(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	leader := c.Leader()
	conn, err := net.Dial("tcp", leader.HTTP)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close() // with the reply unread
	fmt.Fprintf(conn, "POST /v1/tags HTTP/1.1\r\nHost: %s\r\nIdempotency-Key: once\r\nContent-Length: 0\r\n\r\n", leader.HTTP)
	testcluster.Eventually(t, "the commit", func() error {
		var page api.Page[api.Tag]
		if err := leader.Get("/v1/tags", &page); err != nil || len(page.Items) == 0 {
			return fmt.Errorf("got %v, %w", page, err)
		}
		return nil
	})
	leader.Kill()

	for _, n := range c.Live() {
		if got := firstAnswer(t, n, http.MethodPost, "/v1/tags", "once"); got != `{"tag":2000}` {
			t.Errorf("the retry on %s got %s", n.ID, got)
		}
	}
	if got := nsdOutput(t, c, "tag", "assign"); got != "2001\n" {
		t.Errorf("the next tag is %q, so a retry spent one", got)
	}
}

func TestTheFirstReadAfterACrashOfAllIsNeverOld(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	cl := c.Client()
	job, err := cl.CreateJob(t.Context(), api.CreateJob{})
	if err != nil {
		t.Fatal(err)
	}
	for round := range 9 {
		vpids, err := cl.ReserveVpids(t.Context(), job.Job, 1)
		if err != nil {
			t.Fatal(err)
		}
		c.KillAll()
		c.StartAll()
		n := c.Nodes[round%len(c.Nodes)]
		got := firstAnswer(t, n, http.MethodGet, "/v1/jobs/0/peers", "")
		if int(vpids.Start) != round || !strings.Contains(got, fmt.Sprintf(`"0.0.%d"`, round)) {
			t.Fatalf("round %d reserved vpid %d, and then %s said %s", round, vpids.Start, n.ID, got)
		}
	}
}

func TestTheLastIDIsHandedOutOnceAndNothingWraps(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	nsdOutput(t, c, "limits", "set", "--max-tag=2001")
	nsdOutput(t, c, "tag", "assign", "first", "last")
	nsdOutput(t, c, "job", "create")
	nsdOutput(t, c, "vpid", "reserve", "0", fmt.Sprint(api.HighestID))
	if got, want := nsdOutput(t, c, "vpid", "reserve", "0", "1"), fmt.Sprintln(api.HighestID); got != want {
		t.Errorf("the last vpid is %q; want %q", got, want)
	}
	before := nsdOutput(t, c, "dump")

	cl, ctx := c.Client(), t.Context()
	_, named := cl.AssignTag(ctx, "one too many")
	_, unnamed := cl.NewTag(ctx)
	_, one := cl.ReserveVpids(ctx, 0, 1)
	_, wrapping := cl.ReserveVpids(ctx, 0, api.HighestID+3) // the sum is 2³²
	for i, err := range []error{named, unnamed, one, wrapping} {
		if !errors.Is(err, api.Exhausted) {
			t.Errorf("call %d: got %v; want exhausted", i, err)
		}
	}
	if got := nsdOutput(t, c, "tag", "assign", "last"); got != "2001\n" {
		t.Errorf("a known name got %q", got)
	}
	if after := nsdOutput(t, c, "dump"); after != before {
		t.Errorf("refusals changed the state from\n%s\nto\n%s", before, after)
	}
	c.WaitEqual()
}

func TestALookupWaitsForALaterPublisher(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	replies := make(chan string, len(c.Nodes))
	for _, n := range c.Nodes {
		sent := make(chan struct{}, 1)
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			WroteRequest: func(httptrace.WroteRequestInfo) { sent <- struct{}{} },
		})
		go func() {
			_, body, err := call(ctx, n, http.MethodGet, "/v1/tags/late?wait=1m", "")
			replies <- fmt.Sprint(body, " ", err)
		}()
		select {
		case <-sent:
		case reply := <-replies:
			t.Fatalf("a wait ended before the name was there: %s", reply)
		}
	}
	nsdOutput(t, c, "tag", "assign", "another")
	nsdOutput(t, c, "tag", "assign", "late")
	for range c.Nodes {
		if got := <-replies; got != `{"tag":2001,"name":"late"} <nil>` {
			t.Errorf("a wait got %s", got)
		}
	}
}

func TestNamesFromAFileSurviveTheLeaderAndThenAllNodes(t *testing.T) {
	t.Parallel()
	// The pipe holds back a few thousand lines of JSON at most, so the command
	// is still in mid-run at each fault.
	const count, killLeaderAt, killAllAt = 15000, 2000, 8000
	var file, dump strings.Builder
	dump.WriteString("Dump of Name Service RML Tag Tracker\n")
	for i := range count {
		fmt.Fprintf(&file, "name-%d\n", i)
		fmt.Fprintf(&dump, "Num: %d\tTag id: %d\tName: name-%d\n", i+1, api.FirstTag+i, i)
	}
	c := testcluster.Start(t, 3)
	cmd := testcluster.Command(t, append([]string{"tag", "assign", "--json", "--from", writeFile(t, file.String())}, connectionFlags(c)...)...)
	lines := startWithOutput(t, cmd)

	printed := 0
	for ; lines.Scan(); printed++ {
		if want := fmt.Sprintf(`{"tag":%d,"name":"name-%d"}`, api.FirstTag+printed, printed); lines.Text() != want {
			t.Fatalf("got %s; want %s", lines.Text(), want)
		}
		switch printed {
		case killLeaderAt:
			c.Leader().Kill()
		case killAllAt:
			c.KillAll()
			c.StartAll()
		}
	}
	if err := cmd.Wait(); err != nil || printed != count {
		t.Fatalf("it printed %d of %d tags: %v", printed, count, err)
	}
	c.KillAll()
	c.StartAll()
	if got := nsdOutput(t, c, "dump", "tags"); got != dump.String() {
		t.Errorf("the dump has %d lines, and is not the %d names in order with no gap", strings.Count(got, "\n"), count)
	}
	c.WaitEqual()
}

// startWithOutput starts cmd and returns the lines of both its streams.
func startWithOutput(t *testing.T, cmd *exec.Cmd) *bufio.Scanner {
	t.Helper()
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(2*testcluster.Patience, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() {
		hung.Stop()
		_ = cmd.Process.Kill() // these fail if the test saw it end
		_ = cmd.Wait()
	})
	return bufio.NewScanner(output)
}
