package statedir

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"
)

// An nfs is a model of a file server, with the habits that a local disk hides.
type nfs struct {
	mu    sync.Mutex
	rand  *rand.Rand
	names map[string]*inode
	// durable holds the names that outlast a power cut. A removal is at once.
	durable map[string]bool

	// Chances, for each call.
	stale, repeat, stall float64
	bug                  string
}

type inode struct {
	dir          bool
	data, synced []byte
}

func newNFS(seed uint64) *nfs {
	return &nfs{rand: rand.New(rand.NewPCG(seed, 0)), names: map[string]*inode{".": {dir: true}}, durable: map[string]bool{".": true}}
}

func (n *nfs) chance(p float64) bool { return n.upTo(1e9) < time.Duration(p*1e9) }

func (n *nfs) upTo(d time.Duration) time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	return time.Duration(n.rand.Int64N(int64(d)))
}

func (n *nfs) list(dir string) (names []string) {
	for name := range n.names {
		if name != "." && path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	return names
}

func (n *nfs) add(name string, node *inode) error {
	switch {
	case n.names[path.Dir(name)] == nil:
		return syscall.ESTALE
	case n.names[name] != nil:
		return fs.ErrExist
	}
	n.names[name] = node
	return nil
}

func (n *nfs) cutPower() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for name, node := range n.names {
		node.data = node.synced
		for part := name; part != "."; part = path.Dir(part) {
			if !n.durable[part] {
				delete(n.names, name)
			}
		}
	}
}

// A mount is one process on a machine of its own, with that machine's cache.
type mount struct {
	*nfs
	// step is called before and after each call's effect. It may pause or kill the process.
	step  func()
	cache map[string]cached
	// These and the cache are guarded by the server's lock.
	dead        bool
	pausedUntil time.Time
}

type cached struct {
	node  *inode // nil if the name was missing
	names []string
	until time.Time
}

var errKilled = errors.New("killed")

func (n *nfs) mount() *mount { return &mount{nfs: n, step: func() {}, cache: map[string]cached{}} }

func (m *mount) kill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dead = true
}

func (m *mount) pause(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pausedUntil = time.Now().Add(d)
}

func (m *mount) wait() {
	if m.step(); m.chance(m.stall) {
		time.Sleep(m.upTo(3 * DeadAfter))
	}
	m.mu.Lock()
	until := m.pausedUntil
	m.mu.Unlock()
	time.Sleep(max(time.Until(until), 0) + m.upTo(time.Millisecond))
}

func (m *mount) call(effect func() error) (err error) {
	m.wait()
	defer m.wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.dead {
		return errKilled
	}
	return effect()
}

// change is a call that the server may get twice, and answer the second time.
func (m *mount) change(name string, effect func() error) error {
	refresh := func() error {
		delete(m.cache, name)
		delete(m.cache, path.Dir(name))
		return effect()
	}
	err := m.call(refresh)
	if m.chance(m.repeat) {
		return m.call(refresh)
	}
	return err
}

// lookUp answers from the cache while that lasts, for up to a minute.
func (m *mount) lookUp(name string) cached {
	c, ok := m.cache[name]
	if ok && time.Now().Before(c.until) {
		return c
	}
	if c = (cached{node: m.names[name]}); c.node != nil && c.node.dir {
		c.names = m.list(name)
	}
	if m.rand.Float64() < m.stale {
		c.until = time.Now().Add(time.Minute >> m.rand.IntN(10))
	}
	m.cache[name] = c
	return c
}

func (m *mount) ReadFile(name string) (data []byte, err error) {
	err = m.call(func() error {
		node := m.lookUp(name).node
		if node == nil {
			return fs.ErrNotExist
		}
		data = node.data
		return nil
	})
	return data, err
}

func (m *mount) ReadDir(name string) (names []string, err error) {
	err = m.call(func() error {
		c := m.lookUp(name)
		if names = slices.Clone(c.names); c.node == nil {
			return fs.ErrNotExist
		}
		return nil
	})
	return names, err
}

func (m *mount) Mkdir(name string) error {
	return m.change(name, func() error { return m.add(name, &inode{dir: true}) })
}

func (m *mount) Link(from, to string) error {
	return m.change(to, func() error {
		if m.names[from] == nil {
			return syscall.ESTALE
		}
		if m.bug == "a commit replaces a record" {
			delete(m.names, to)
		}
		return m.add(to, m.names[from])
	})
}

func (m *mount) Rename(from, to string) error {
	return m.change(to, func() error {
		if m.names[from] == nil {
			return fs.ErrNotExist
		}
		m.names[to] = m.names[from]
		delete(m.names, from)
		return nil
	})
}

func (m *mount) Remove(name string) error {
	if m.bug == "a sweep leaves the drafts" && (path.Base(name) == draftsDir || path.Base(path.Dir(name)) == draftsDir) {
		return nil
	}
	if m.call(func() error {
		if m.lookUp(name).node == nil {
			return fs.ErrNotExist
		}
		return nil
	}) != nil {
		return fs.ErrNotExist // the server is not asked
	}
	return m.change(name, func() error {
		switch node := m.names[name]; {
		case node == nil:
			return fs.ErrNotExist
		case node.dir && len(m.list(name)) > 0:
			return syscall.ENOTEMPTY
		}
		delete(m.names, name)
		delete(m.durable, name)
		return nil
	})
}

func (m *mount) Space() (free, total int64, err error) { return 1 << 40, 1 << 40, nil }

func (m *mount) OpenFile(name string, flag int) (File, error) {
	f := &modelFile{mount: m, name: name, sync: flag&os.O_SYNC != 0 && m.bug != "a draft is not synced"}
	return f, m.change(name, func() error {
		if f.node = m.names[name]; f.node != nil {
			return nil
		} else if flag&os.O_CREATE == 0 {
			return fs.ErrNotExist
		}
		f.node = new(inode)
		return m.add(name, f.node)
	})
}

// A modelFile keeps what is written on its own machine, until it is synced or closed.
type modelFile struct {
	*mount
	name    string
	node    *inode
	sync    bool
	written []byte
}

func (f *modelFile) Write(p []byte) (int, error) {
	if f.written = append(f.written, p...); f.sync {
		return len(p), f.Sync()
	}
	return len(p), nil
}

func (f *modelFile) Close() error {
	return f.call(func() error {
		f.node.data = f.written
		return nil
	})
}

func (f *modelFile) Sync() error {
	return f.call(func() error {
		f.node.data, f.node.synced = f.written, f.written
		if !f.node.dir || f.bug == "a record's name is not synced" && numberOf(path.Base(f.name)) > 0 && f.durable[path.Join(f.name, baseFile)] {
			return nil
		}
		for _, name := range f.list(f.name) {
			f.durable[path.Join(f.name, name)] = true
		}
		return nil
	})
}
