package testcluster

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"
)

// These ports lie below every system's ephemeral range, so no outgoing
// connection can take the port of a node that is down.
const firstPort, portCount = 10000, 20000

var (
	portOffset = rand.Int64N(portCount)
	portsTried atomic.Int64
)

// FreeAddr returns a host:port on [Host] that nothing listens on and that this
// process has not been given before.
func FreeAddr(t T) string {
	t.Helper()
	for n := portsTried.Add(1); n <= portCount; n = portsTried.Add(1) {
		addr := net.JoinHostPort(Host, strconv.FormatInt(firstPort+(portOffset+n)%portCount, 10))
		if canListen(addr) {
			return addr
		}
	}
	t.Fatalf("no free port is left on %s", Host)
	return ""
}

func canListen(addr string) bool {
	// A child forked meanwhile would hold the socket open until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ln, err := net.Listen("tcp", addr)
	return err == nil && ln.Close() == nil
}
