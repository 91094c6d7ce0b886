package pmix

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nsd/nsd/internal/launch/mpi"
)

// statusOf returns the field with which an answer starts.
func statusOf(err error) encoder {
	status := -1
	switch {
	case err == nil:
		status = 0
	case errors.Is(err, context.DeadlineExceeded):
		status = -24
	case errors.Is(err, mpi.ErrPeerGone):
		status = -25
	case errors.Is(err, mpi.ErrNoSuchRank), errors.Is(err, mpi.ErrNameNotFound), errors.Is(err, mpi.ErrNameForeign):
		status = -46
	case errors.Is(err, errUnsupported):
		status = -47
	case errors.Is(err, mpi.ErrNameTaken):
		status = -53
	}
	return encoder{}.field().uint32(status)
}

// answer returns what follows the status, for a request that may have to wait.
func (c *conn) answer(ctx context.Context, req request) (encoder, error) {
	r := c.rank
	switch req.cmd {
	case cmdFence, cmdDisconnect:
		if req.procs == nil {
			req.procs = []mpi.Proc{{World: r.World.Name, Rank: mpi.AllRanks}}
		}
		_, err := r.Meet(ctx, "", req.procs)
		return nil, err
	case cmdGet:
		return c.get(ctx, req.procs[0], req.name)
	case cmdPublish:
		return nil, c.publish(ctx, req.infos)
	case cmdLookup:
		return c.lookup(ctx, req.keys, req.infos)
	case cmdUnpublish:
		return nil, c.unpublish(ctx, req.keys)
	case cmdSpawn:
		world, err := r.Spawn(ctx, req.spawn)
		return encoder{}.field().string(world), err
	case cmdConnect:
		return c.connect(ctx, req.procs)
	case cmdMakeGroup:
		return c.makeGroup(ctx, req.name, req.procs)
	}
	return nil, nil // no event is ever sent, and a group has nothing to drop
}

// describe returns what a rank here needs to know of a world. The types must be exactly these.
func (s *Server) describe(layout mpi.Layout, here []*mpi.Rank) encoder {
	e := encoder{}.field().string(layout.Name)
	e = e.pair("pmix.job.size", kindUint32).uint32(layout.Size())
	e = e.pair("pmix.max.size", kindUint32).uint32(universe(layout))
	e = e.pair("pmix.univ.size", kindUint32).uint32(universe(layout))
	e = e.pair("pmix.num.nodes", kindUint32).uint32(len(layout.Sizes))
	if here == nil {
		return e
	}
	var peers []string
	for _, r := range here {
		peers = append(peers, strconv.Itoa(r.Number))
	}
	e = e.pair("pmix.lpeers", kindString).string(strings.Join(peers, ","))
	e = e.pair("pmix.local.size", kindUint32).uint32(len(here))
	if s.folder != "" {
		e = e.pair("pmix.tmpdir", kindString).string(s.folder)
		e = e.pair("pmix.nsdir", kindString).string(s.folderOf(here[0].World))
	}
	for _, r := range here {
		own := encoder{}.field().uint32(r.Number)
		own = own.pair("pmix.lrank", kindUint16).uint16(r.Local)
		own = own.pair("pmix.nrank", kindUint16).uint16(r.Local)
		own = own.pair("pmix.appnum", kindUint32).uint32(r.App)
		e = e.pair("pmix.pblob", kindBytes).bytes(own)
	}
	return e
}

// get answers with all of a rank's address, whatever the key. It does not wait for one
// of PMIx's own keys, which a rank asks for just in case.
func (c *conn) get(ctx context.Context, p mpi.Proc, key string) (encoder, error) {
	address, err := c.rank.AddressOf(ctx, p, p.Rank != mpi.AllRanks && !strings.HasPrefix(key, "pmix."))
	return encoder{}.field().bytes(append(encoder{}.field().proc(p), address...)), err
}

// connect describes the other worlds, once all the ranks have come.
func (c *conn) connect(ctx context.Context, procs []mpi.Proc) (e encoder, err error) {
	if _, err := c.rank.Meet(ctx, "connect", procs); err != nil {
		return nil, err
	}
	described := map[string]bool{c.rank.World.Name: true}
	for _, p := range procs {
		if described[p.World] {
			continue
		}
		layout, here, err := c.rank.Describe(ctx, p.World)
		if err != nil {
			return nil, err
		}
		e, described[p.World] = e.field().bytes(c.server.describe(layout, here)), true
	}
	return e, nil
}

// makeGroup returns the members, and a number from which they derive a communicator's.
func (c *conn) makeGroup(ctx context.Context, name string, procs []mpi.Proc) (encoder, error) {
	id, err := c.rank.Meet(ctx, "group "+name, procs)
	e := encoder{}.list(len(procs))
	for _, p := range procs {
		e = e.proc(p)
	}
	var major int
	if _, _ = fmt.Sscanf(c.version, "%d", &major); major >= 6 { // which asks whether the number follows
		e = append(e.field(), 1)
	}
	return e.field().size(id), err
}

// publish stores the infos that are no options.
func (c *conn) publish(ctx context.Context, all infos) error {
	const untilFirstRead = 1
	once := all.get("pmix.persist").number == untilFirstRead
	for _, name := range slices.DeleteFunc(all, func(i info) bool { return strings.HasPrefix(i.key, "pmix.") }) {
		v := mpi.Published{Port: name.text, Once: once}
		if name.kind != kindString {
			v.Port, v.Data = "", name.packed
		}
		if err := c.rank.Publish(ctx, name.key, v); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) lookup(ctx context.Context, keys []string, options infos) (encoder, error) {
	if keys == nil {
		return nil, mpi.ErrNameNotFound
	}
	wait := slices.ContainsFunc(options, func(i info) bool { return i.key == "pmix.wait" && (i.kind != kindBool || i.number != 0) })
	if seconds := int32(options.get("pmix.timeout").number); wait && seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
		defer cancel()
	}
	e := encoder{}.list(len(keys))
	for _, key := range keys {
		v, err := c.rank.Lookup(ctx, key, wait)
		if err != nil {
			return nil, errors.Join(ctx.Err(), err)
		}
		if e = e.proc(mpi.Proc{World: c.rank.World.Name}).string(key); v.Data != nil { // nobody heeds who has published it
			e = append(e, v.Data...)
		} else {
			e = e.kind(kindString).string(v.Port)
		}
	}
	return e, nil
}

func (c *conn) unpublish(ctx context.Context, keys []string) error {
	if keys == nil { // which asks for all of the rank's
		return errUnsupported
	}
	for _, key := range keys {
		if err := c.rank.Unpublish(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
