package peer

import (
	"context"
	"net"
	"net/rpc"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestAFirstTryCannotActAfterItsRetry(t *testing.T) {
	n, _ := end{"a", "ours", ""}.start(t, testcluster.FreeAddr(t))
	_, to := end{"b", "ours", ""}.start(t, testcluster.FreeAddr(t))
	old, err := n.dial(t.Context(), to, forCalls)
	if err != nil {
		t.Fatal(err)
	}
	first := rpc.NewClient(old)
	defer first.Close()
	if err := callEcho(first, "in time"); err != nil {
		t.Fatal(err)
	}
	if _, err := echo.Call(t.Context(), n, to, "retry"); err != nil {
		t.Fatal(err)
	}
	if err := callEcho(first, "late"); err == nil {
		t.Error("a call on the old connection was answered after one on the new")
	}
}

// dialCalls serves one end of a new pipe as a's connection with that number.
func dialCalls(t *testing.T, n *Network, number uint64) *rpc.Client {
	near, far := net.Pipe()
	go n.serveSession(far, "a", number)
	c := rpc.NewClient(near)
	t.Cleanup(func() { c.Close() })
	return c
}

func callEcho(c *rpc.Client, text string) error {
	return c.Call("echo.Call", &Envelope[string]{Body: text}, new(Envelope[string]))
}

func TestARetryWaitsForAFirstTryThatIsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := New(Config{})
		defer n.stop()
		acted := make(chan string, 2)
		echo.Handle(n, func(_ context.Context, text string) (string, error) {
			if text == "first" {
				time.Sleep(time.Second)
			}
			acted <- text
			return text, nil
		})
		dialCalls(t, n, 1).Go("echo.Call", &Envelope[string]{Body: "first"}, new(Envelope[string]), nil)
		synctest.Wait()
		if err := callEcho(dialCalls(t, n, 2), "retry"); err != nil {
			t.Fatal(err)
		}
		if one, two := <-acted, <-acted; one != "first" {
			t.Errorf("%s acted before %s", one, two)
		}
	})
}

func TestAnOldConnectionWhoseHandshakeEndsLateIsNotServed(t *testing.T) {
	n, _ := end{"b", "ours", ""}.start(t, testcluster.FreeAddr(t))
	current := dialCalls(t, n, 2)
	if err := callEcho(current, "retry"); err != nil {
		t.Fatal(err)
	}
	if err := callEcho(dialCalls(t, n, 1), "late"); err == nil {
		t.Error("the older connection was served")
	}
	if err := callEcho(current, "next"); err != nil {
		t.Errorf("the newer connection was ended: %v", err)
	}
}
