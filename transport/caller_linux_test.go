package transport

import (
	"io"
	"net"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/otheruser"
)

const assignTag = "POST /v1/tags HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}"

func (n *node) dialAsOther(text string) net.Conn {
	conn := must(otheruser.Dial(n.addr))
	n.t.Cleanup(func() { conn.Close() })
	must(io.WriteString(conn, text))
	return conn
}

func TestOwnUserOnly(t *testing.T) {
	otheruser.Need(t)
	n := start(t, setup{Config: Config{OwnUserOnly: true}})
	n.replyOn(n.dialAsOther(assignTag), "a write").fails(api.Forbidden, "only its own user and root")
	for _, path := range []string{"/v1/status", "/metrics", "/livez", "/ui/", "/v1/backup", "/nothing"} {
		n.replyOn(n.dialAsOther("GET "+path+" HTTP/1.0\r\n\r\n"), path).fails(api.Forbidden, "only its own user and root")
	}
	n.do("POST /v1/tags", "{}").holds(`"tag":2000`)

	n = start(t, setup{})
	n.replyOn(n.dialAsOther(assignTag), "a write to an insecure server").holds(`"tag":2000`)
}

// The kernel lists a closed socket as root's, and its request can still be read.
func TestCallerThatSendsAndClosesIsRefused(t *testing.T) {
	otheruser.Need(t)
	port, b := must(net.Listen("tcp", "127.0.0.1:0")), newBackend()
	n := &node{t: t, addr: port.Addr().String()}
	n.dialAsOther(assignTag).Close() // before the server can look

	registry := prometheus.NewRegistry()
	server := New(Config{Backend: b, OwnUserOnly: true, Metrics: registry})
	go func() { _ = server.Serve(port) }()
	defer func() { _ = server.Shutdown(t.Context()) }()
	n.until("the refusal", func() bool {
		for _, family := range must(registry.Gather()) {
			for _, metric := range family.Metric {
				if len(metric.Label) > 0 && metric.Label[0].GetValue() == string(api.Forbidden) {
					return true
				}
			}
		}
		return false
	})
	if got := b.submitted(); len(got) > 0 {
		t.Errorf("it wrote %v", got)
	}
}
