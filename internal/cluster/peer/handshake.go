package peer

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"
)

// The handshake is three JSON messages, each after a two-byte length: the
// listener's challenge, the dialer's hello, and the listener's verdict. The last
// two prove knowledge of the token with an HMAC over both ends' nonces.
const (
	protocol        = 1
	maxMessageBytes = 4096
)

type challenge struct {
	Protocol int    `json:"nsd"`
	Nonce    string `json:"nonce"`
}

type hello struct {
	From    string  `json:"from"`
	To      string  `json:"to"`
	Cluster string  `json:"cluster"`
	Purpose purpose `json:"purpose"`
	Nonce   string  `json:"nonce"`
	Proof   []byte  `json:"proof"`
}

type verdict struct {
	Refusal     string `json:"refusal,omitempty"`
	WrongServer bool   `json:"stranger,omitempty"` // the listener is not the server that was asked for
	Proof       []byte `json:"proof,omitempty"`
}

var errWrongServer = errors.New("another server has taken its address")

// greet is the dialer's side.
func (n *Network) greet(conn net.Conn, to Target, why purpose) (net.Conn, error) {
	if n.cfg.TLS != nil {
		settings := n.cfg.TLS().Clone()
		settings.ServerName, _, _ = net.SplitHostPort(to.Addr)
		conn = tls.Client(conn, settings)
	}
	var c challenge
	if err := receive(conn, &c); err != nil {
		return nil, err
	}
	if c.Protocol != protocol {
		return nil, fmt.Errorf("%s speaks peer protocol %d, not %d", to.Addr, c.Protocol, protocol)
	}
	h := hello{From: n.cfg.ID, To: to.ID, Cluster: n.currentCluster(), Purpose: why, Nonce: rand.Text()}
	t := n.currentTokens()[0]
	h.Proof = t.prove("dialer", c, h)
	var v verdict
	if err := cmp.Or(send(conn, h), receive(conn, &v)); err != nil {
		return nil, err
	}
	switch {
	case v.WrongServer:
		return nil, errWrongServer
	case v.Refusal != "":
		return nil, fmt.Errorf("%s refused this server: %q", to.Addr, v.Refusal)
	case !hmac.Equal(v.Proof, t.prove("listener", c, h)):
		return nil, fmt.Errorf("%s does not know the token; give all servers the same one", to.Addr)
	}
	return closeWith(t.valid, conn), nil
}

// welcome is the listener's side. A refusal that is settled already takes the place of its verdict.
func (n *Network) welcome(conn net.Conn, refusal error) (net.Conn, hello, error) {
	if n.cfg.TLS != nil {
		conn = tls.Server(conn, n.cfg.TLS())
	}
	c := challenge{Protocol: protocol, Nonce: rand.Text()}
	var h hello
	if err := cmp.Or(conn.SetDeadline(time.Now().Add(handshakeTimeout)), send(conn, c), receive(conn, &h)); err != nil {
		return nil, h, err
	}
	tokens := n.currentTokens()
	proven := slices.IndexFunc(tokens, func(t token) bool { return hmac.Equal(h.Proof, t.prove("dialer", c, h)) })
	v := verdict{Refusal: "the tokens differ; give all servers the same one"}
	if refusal != nil {
		v.Refusal = refusal.Error()
	} else if proven >= 0 {
		v = n.judge(tokens[proven], c, h)
	}
	if err := send(conn, v); err != nil || v.Refusal != "" {
		return nil, h, cmp.Or(err, errors.New(v.Refusal))
	}
	if err := conn.SetDeadline(time.Time{}); err != nil {
		return nil, h, err
	}
	return closeWith(tokens[proven].valid, conn), h, nil
}

// judge answers a dialer that knows t. Only that token can prove the listener to it.
func (n *Network) judge(t token, c challenge, h hello) verdict {
	cluster := n.currentCluster()
	if cluster == "" && h.Cluster != "" {
		n.noteSought(h.From)
	}
	switch {
	case h.To != "" && h.To != n.cfg.ID:
		return verdict{Refusal: errWrongServer.Error(), WrongServer: true}
	case h.Cluster != "" && cluster != "" && h.Cluster != cluster:
		return verdict{Refusal: fmt.Sprintf("it is of cluster %s, and this server of %s", cluster, h.Cluster)}
	case h.Purpose == forIntro:
	case h.Purpose != forRaft && h.Purpose != forWatch && h.Purpose != forCalls:
		return verdict{Refusal: "unknown purpose"}
	case h.Cluster == "" || cluster == "":
		return verdict{Refusal: "one of the two has no cluster yet"}
	}
	return verdict{Proof: t.prove("listener", c, h)}
}

func (t token) prove(role string, c challenge, h hello) []byte {
	mac := hmac.New(sha256.New, []byte(t.secret))
	fmt.Fprintf(mac, "%q", []string{role, c.Nonce, h.Nonce, h.From, h.To, h.Cluster, string(h.Purpose)})
	return mac.Sum(nil)
}

func send(w io.Writer, message any) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(data))), data...))
	}
	return err
}

func receive(r io.Reader, message any) error {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxMessageBytes {
		return errors.New("the other end is not an nsd peer, or only one end uses TLS")
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	return json.Unmarshal(data, message)
}
