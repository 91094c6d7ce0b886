package pmix

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"

	"github.com/nsd/nsd/internal/launch/mpi"
)

// maxOpenRequests is how many of one rank's may wait at a time. Open MPI has a few.
const maxOpenRequests = 1024

// A conn is the connection of one rank.
type conn struct {
	server  *Server
	socket  net.Conn // each Write is whole
	rank    *mpi.Rank
	version string
	open    atomic.Int64
}

// serve returns nil when the rank has finalized or gone, or else why the generation must end.
func (c *conn) serve(ctx context.Context) error {
	for {
		acknowledgeAtOnce(c.socket)
		tag, body, err := readMessage(c.socket, binary.BigEndian, maxBodyBytes)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch req, err := parseRequest(body); {
		case errors.Is(err, errUnsupported):
			c.reply(tag, statusOf(err))
		case err != nil:
			return err
		case req.cmd == cmdFinalize:
			c.rank.Finalize()
			c.server.claimed.CompareAndDelete(c.rank, c) // before the next program of a script can start
			c.reply(tag, statusOf(nil))
			return nil
		default:
			if err := c.handle(ctx, tag, req); err != nil {
				return err
			}
		}
	}
}

// handle lets no request that waits keep the next from being read.
func (c *conn) handle(ctx context.Context, tag uint32, req request) error {
	switch req.cmd {
	case cmdAbort: // with no answer, or the rank would exit with a code that may read as success
		return mpi.AbortError{Code: req.code}
	case cmdStopWatching: // the rank would complain of an answer
	case cmdJobData:
		c.reply(tag, c.server.describe(c.rank.World.Layout, c.rank.World.Ranks))
	case cmdLog:
		c.server.log(req.infos)
		c.reply(tag, statusOf(nil))
	case cmdCommit:
		if err := c.rank.Commit(ctx, req.address); err != nil && ctx.Err() == nil && !mpi.GenerationOver(err) {
			return err
		}
		c.reply(tag, statusOf(nil))
	default:
		if c.open.Add(1) > maxOpenRequests {
			return fmt.Errorf("has more than %d PMIx requests open", maxOpenRequests)
		}
		c.server.serving.Go(func() {
			defer c.open.Add(-1)
			answer, err := c.answer(ctx, req)
			if err != nil {
				answer = nil
			}
			c.reply(tag, append(statusOf(err), answer...))
		})
	}
	return nil
}

// reply may fail, since a rank that has gone may have sent an abort first.
func (c *conn) reply(tag uint32, body []byte) { _, _ = c.socket.Write(frame(tag, body)) }

// log shows the error texts that Open MPI 5 leaves to its launcher. Of those that it
// marks as being on one topic, which every rank may send, only the first is shown.
func (s *Server) log(all infos) {
	if topic := all.get("pmix.log.key").text + "/" + all.get("pmix.log.val").text; all.get("pmix.log.agg").number != 0 {
		if _, shown := s.topics.LoadOrStore(topic, true); shown {
			return
		}
	}
	if text := all.get("pmix.log.stderr").text + all.get("pmix.log.stdout").text; text != "" {
		s.node.Notef("MPI says:\n%s", strings.TrimRight(text, "\n"))
	}
}
