package e2e

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// hosts maps the first label of a host name to its IPv4 address.
var hosts sync.Map

// dialHosts connects the resolver to a DNS server in this process.
func dialHosts(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		var size uint16
		_ = binary.Read(far, binary.BigEndian, &size)
		query := make([]byte, size)
		if _, err := io.ReadFull(far, query); err != nil || size == 0 {
			return
		}
		const header, typeA = 12, 1
		question := query[header : header+bytes.IndexByte(query[header:], 0)+5]
		reply := append([]byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, question...)
		if ip, ok := hosts.Load(string(question[1 : 1+question[0]])); ok && question[len(question)-3] == typeA {
			reply[7] = 1 // answer
			reply = append(append(reply, 0xc0, header, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4), ip.(netip.Addr).AsSlice()...)
		}
		_, _ = far.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}()
	return near, nil
}

func TestTheSameHostNamesWithNewAddresses(t *testing.T) {
	t.Parallel()
	ip := netip.MustParseAddr(testcluster.Host)
	if testcluster.Host == "127.0.0.1" {
		t.Skip("this system has one loopback address")
	}
	configs := founders(t)
	move := func(i int) {
		cfg := &configs[i]
		ip = ip.Next()
		_, port, _ := net.SplitHostPort(cfg.Raft)
		hosts.Store(cfg.ID, ip)
		cfg.Raft = net.JoinHostPort(ip.String(), port)
	}
	for i, cfg := range configs {
		_, port, _ := net.SplitHostPort(cfg.Raft)
		cfg.Peers[cfg.ID] = cfg.ID + ".test:" + port
		move(i)
	}
	servers := start(t, configs...)
	c := connect(t, servers[0])
	assigns(t, c, "before", 0)

	for i, s := range servers {
		must(t, s.Close())
		move(i)
	}
	servers = start(t, configs...)
	assigns(t, c, "after all moved", 1)

	must(t, servers[0].Close()) // the others have seen its last address
	move(0)
	start(t, configs[0])
	wantEqual(t, c, 3)
}
