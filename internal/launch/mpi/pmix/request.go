package pmix

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/nsd/nsd/internal/launch/mpi"
)

// The commands that nsd serves.
const (
	cmdJobData      = 0
	cmdAbort        = 1
	cmdCommit       = 2
	cmdFence        = 3
	cmdGet          = 4
	cmdFinalize     = 5
	cmdPublish      = 6
	cmdLookup       = 7
	cmdUnpublish    = 8
	cmdSpawn        = 9
	cmdConnect      = 10
	cmdDisconnect   = 11
	cmdWatchEvents  = 13
	cmdStopWatching = 14
	cmdLog          = 16
	cmdMakeGroup    = 24
	cmdDropGroup    = 28
)

const (
	headerBytes       = 16 // an index, a tag, the length of the body, and padding
	maxBodyBytes      = 16 << 20
	maxHandshakeBytes = 4 << 10
)

// errUnsupported marks a request that may be good PMIx, and is answered as not supported.
var errUnsupported = errors.New("not supported")

// readMessage returns [io.EOF] for one that is cut short: its writer was killed.
func readMessage(r io.Reader, order binary.ByteOrder, limit uint32) (tag uint32, body []byte, err error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, io.EOF
	}
	tag, size := order.Uint32(header[4:]), order.Uint32(header[8:])
	if size > limit {
		return 0, nil, malformed("a message is longer than %d bytes", limit)
	}
	body = make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return 0, nil, io.EOF
	}
	return tag, body, nil
}

func frame(tag uint32, body []byte) []byte {
	return append(encoder{}.uint32(0).uint32(int(tag)).uint32(len(body)).uint32(0), body...)
}

// A handshake is a connection's first message.
type handshake struct {
	mpi.Proc
	version string // of the rank's PMIx library
}

// parseHandshake returns the rank along with an error, if it could be read.
func parseHandshake(body []byte) (h handshake, _ error) {
	d := &decoder{rest: body}
	text := func() string { // which ends in NUL, and has no length
		before, _, _ := bytes.Cut(d.rest, []byte{0})
		d.take(uint64(len(before) + 1))
		return string(before)
	}
	security, _ := text(), d.take(d.uint(4)) // the user that it claims to be, which proves nothing
	if role := d.uint(1); role != 0 {
		return h, errors.New("it is a tool or a launcher, and not a rank")
	}
	h.World, h.Rank, h.version = text(), d.rank(), text()
	dialect, layout, store := text(), d.uint(1), text()
	if d.err == nil && (security != "native" || dialect != "v3" || layout != 1 || store != "hash") {
		return h, fmt.Errorf("its PMIx library, %.20q, has chosen %.10q, %.10q, buffer type %d and %.10q, and nsd serves native, v3, 1 and hash",
			h.version, security, dialect, layout, store)
	}
	return h, d.err
}

// A request has the fields that its command takes.
type request struct {
	cmd     uint64
	procs   []mpi.Proc
	name    string   // of a group, or the key of a get
	keys    []string // of published names
	infos   infos
	code    int // of an abort
	address mpi.Address
	spawn   mpi.Spawn
}

// parseRequest returns [errUnsupported] or [errMalformed], or else a whole request.
func parseRequest(body []byte) (request, error) {
	d := &decoder{rest: body}
	req := request{cmd: d.field().uint(1)}
	switch req.cmd {
	case cmdJobData, cmdFinalize, cmdWatchEvents, cmdStopWatching, cmdDropGroup: // nothing in them matters
	case cmdAbort:
		req.code = int(int32(d.field().uint(4)))
	case cmdCommit:
		req.address = d.address()
	case cmdMakeGroup:
		req.name, req.procs = d.field().string(), list(d, d.proc)
	case cmdFence, cmdConnect, cmdDisconnect:
		req.procs = list(d, d.proc)
	case cmdGet:
		req.procs, req.infos = []mpi.Proc{{World: d.field().string(), Rank: d.field().rank()}}, d.infos()
		if d.more() {
			req.name = d.field().string()
		}
	case cmdPublish:
		_, req.infos = d.field().uint(4), d.infos() // after the user
	case cmdLookup, cmdUnpublish:
		d.field().uint(4)
		req.keys, req.infos = items(d, d.field().native(), func() string { return d.field().string() }), d.infos()
	case cmdSpawn:
		shared := d.infos()
		if req.spawn.Programs = list(d, func() mpi.Program { return d.program(shared) }); req.spawn.Programs == nil {
			d.fail(malformed("a spawn has no program"))
		}
	case cmdLog:
		d.field().uint(8) // the time
		req.infos = append(d.infos(), d.infos()...)
	default:
		d.fail(fmt.Errorf("%w: the command %d", errUnsupported, req.cmd))
	}
	return req, d.err
}

// address reads a buffer for each scope, and leaves them packed.
func (d *decoder) address() (a mpi.Address) {
	const local, remote = 1, 2
	for d.more() {
		scope, _ := d.field().uint(1), d.field().uint(1) // and the buffer's type
		switch packed := d.bytes(); scope {
		case local:
			a.Local = packed
		case remote:
			a.Remote = packed
		}
	}
	return a
}

// program reads one of a spawn, whose options go before those that all share.
func (d *decoder) program(shared infos) mpi.Program {
	p := mpi.Program{Args: []string{d.string()}, Env: map[string]string{}}
	if args := items(d, d.native(), d.string); args != nil {
		p.Args = append(p.Args, args[1:]...)
	}
	for _, variable := range items(d, d.uint(4), d.string) {
		name, value, _ := strings.Cut(variable, "=")
		p.Env[name] = value
	}
	dir, ranks := d.string(), d.native()
	own := infos(items(d, d.native(), d.info))
	if ranks < 1 || ranks > math.MaxInt32 || p.Args[0] == "" {
		d.fail(malformed("a spawn needs a program, and 1 rank or more"))
	}
	p.Ranks, p.Dir = int(ranks), cmp.Or(own.get("pmix.wdir").text, shared.get("pmix.wdir").text, dir)
	return p
}
