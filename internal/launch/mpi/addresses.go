package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// A rank's address is whatever it tells others so that they can reach it. Unlike a put, it
// can be asked for with no barrier in between, and from another world. So each node stores
// those of its ranks for as long as they run, if any other launcher may want them:
//
//	nsd/mpi/GENERATION/worlds/WORLD/layout              from the world's first node
//	nsd/mpi/GENERATION/worlds/WORLD/ranks/NODE/PART     packed addresses

// maxAddressBytes is far more than the 5 KB that UCX takes.
const maxAddressBytes = 128 << 10

// ErrNoSuchRank is for one that never was, has ended, or has no address.
const ErrNoSuchRank Refusal = "no such rank"

// An Address has a form for the ranks of the same node, and one for all others.
type Address struct{ Local, Remote []byte }

// A Proc is a rank of any world.
type Proc struct {
	World string
	Rank  int // or AllRanks
}

// AllRanks stands for a whole world.
const AllRanks = -1

// Commit sets the rank's address.
func (r *Rank) Commit(ctx context.Context, a Address) error {
	if len(a.Remote) > maxAddressBytes {
		return fmt.Errorf("its address has %d bytes, and the limit is %d", len(a.Remote), maxAddressBytes)
	}
	w := r.World
	w.mu.Lock()
	first := r.address == nil
	if r.address, w.unshared = &a, true; first {
		close(r.committed)
		w.committed++
	}
	last := first && w.committed == len(w.Ranks)
	w.mu.Unlock()
	if !last {
		return nil
	}
	if err := w.share(ctx); err != nil {
		return fmt.Errorf("cannot exchange the ranks' addresses: %w", err)
	}
	return nil
}

// share stores the addresses of the ranks here, if they have changed and another launcher may ask.
func (w *World) share(ctx context.Context) error {
	w.sharing.Lock()
	defer w.sharing.Unlock()
	if !w.node.public.Load() {
		return nil
	}
	addresses := w.takeUnshared()
	if addresses == nil {
		return nil
	}
	keys, prefix := w.node.Session.OwnedMeta(), w.node.self().worldKey(w.Name)
	err := putValues(ctx, keys, fmt.Sprint(prefix, "ranks/", w.Node, "/"), addresses)
	if err == nil && w.Node == 0 && !w.shared {
		layout, _ := json.Marshal(w.Layout) // plain data
		err = put(ctx, keys, prefix+"layout", layout)
	}
	w.shared = true
	return err
}

func (w *World) takeUnshared() (addresses map[string][]byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.unshared {
		return nil
	}
	w.unshared, addresses = false, map[string][]byte{}
	for _, r := range w.Ranks {
		if r.address != nil {
			addresses[strconv.Itoa(r.Number)] = r.address.Remote
		}
	}
	return addresses
}

// hasAnAddress reports whether any rank has one, here or on a node that has stored them.
func (w *World) hasAnAddress(ctx context.Context) bool {
	w.mu.Lock()
	here := w.committed > 0
	w.mu.Unlock()
	if here || w.exchange == nil {
		return here
	}
	for _, err := range w.node.Session.Meta().List(ctx, w.node.self().worldKey(w.Name)) {
		return err == nil
	}
	return false
}

// forget frees the addresses of a spawned world that has ended, as a job may spawn without end.
func (w *World) forget(ctx context.Context) {
	w.sharing.Lock()
	defer w.sharing.Unlock()
	if w.shared {
		_, _ = w.node.Session.Meta().DeletePrefix(ctx, w.node.self().worldKey(w.Name)) // or else they go with the generation
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unshared = false
	for _, r := range w.Ranks {
		r.address = &Address{}
	}
}

// AddressOf returns the form of p's address that is meant for r. If it is not at hand,
// this waits for it, or else returns [ErrNoSuchRank].
func (r *Rank) AddressOf(ctx context.Context, p Proc, wait bool) (address []byte, err error) {
	n := r.World.node
	if peer := n.Rank(p); peer != nil {
		if wait {
			select {
			case <-peer.committed:
			case <-peer.exited:
			case <-ctx.Done():
			}
		}
		peer.World.mu.Lock()
		defer peer.World.mu.Unlock()
		if peer.address == nil {
			return nil, ErrNoSuchRank
		}
		return peer.address.Local, nil
	}
	if wait {
		address, err = r.remoteAddress(ctx, p)
	}
	if address == nil && err == nil {
		err = ErrNoSuchRank
	}
	return address, r.explain(ctx, "read a rank's address", err)
}

// Describe returns the layout of any world, and those of its ranks that run here.
func (r *Rank) Describe(ctx context.Context, world string) (Layout, []*Rank, error) {
	n := r.World.node
	if w := n.world(world); w != nil {
		return w.Layout, w.Ranks, nil
	}
	if known, found := n.layouts.Load(world); found {
		return known.(Layout), nil, nil
	}
	var layout Layout
	home, named := homeOf(world)
	if !named {
		return layout, nil, ErrNoSuchRank
	}
	value, err := n.awaitKey(ctx, home, home.job, home.worldKey(world)+"layout")
	if err == nil {
		err = json.Unmarshal(value, &layout)
	}
	if err == nil {
		n.layouts.Store(world, layout)
	}
	return layout, nil, err
}

// An addressBook is what this node has read of a world's ranks on other nodes.
type addressBook struct {
	sync.Mutex // held while it is read, so that all ranks here share one answer
	addresses  map[string][]byte
}

// remoteAddress reads those of all nodes at once, as ranks that need one will need more.
func (r *Rank) remoteAddress(ctx context.Context, p Proc) ([]byte, error) {
	layout, _, err := r.Describe(ctx, p.World)
	if err != nil || p.Rank < 0 || p.Rank >= layout.Size() {
		return nil, err
	}
	n, key := r.World.node, strconv.Itoa(p.Rank)
	stored, _ := n.addressBooks.LoadOrStore(p.World, &addressBook{addresses: map[string][]byte{}})
	book := stored.(*addressBook)
	book.Lock()
	defer book.Unlock()
	if address, known := book.addresses[key]; known {
		return address, nil
	}
	home, _ := homeOf(p.World)
	prefix := home.worldKey(p.World) + "ranks/"
	if _, err := n.awaitKey(ctx, home, home.job, fmt.Sprint(prefix, layout.nodeOf(p.Rank), "/0")); err != nil {
		return nil, err
	}
	parts, err := collect(ctx, n.Client.JobMeta(home.job).List(ctx, prefix))
	slices.SortFunc(parts, func(a, b api.Meta) int { return cmp.Compare(a.Version, b.Version) }) // some may be left from older addresses
	for _, part := range parts {
		unpack(part.Value, book.addresses)
	}
	return book.addresses[key], err
}

// peerPoll is how often a node that waits for another job sees whether that still runs.
const peerPoll = 2 * time.Second

// ErrPeerGone ends a wait for ranks that will never come.
var ErrPeerGone = errors.New("a rank that it waits for has ended")

// awaitKey returns a key of a job once writer has put it, unless writer's generation ends first.
func (n *Node) awaitKey(ctx context.Context, writer launcher, job uint32, key string) ([]byte, error) {
	for wait, running := peerPoll, true; ; {
		stored, err := untilAnswered(ctx, func() (api.Meta, error) { return n.Client.JobMeta(job).Get(ctx, key, client.Wait(wait)) })
		switch {
		case !errors.Is(err, api.NotFound) && !errors.Is(err, api.Conflict):
			return stored.Value, err
		case !running:
			return nil, ErrPeerGone
		}
		if running, err = runs(ctx, n.Client, writer.job, writer.generation); err != nil {
			return nil, err
		} else if !running {
			wait = 0 // the key may have been its last act
		}
	}
}
