// Package preload keeps Python interpreters waiting, with some modules imported, for the next start of a node's ranks.
//
// Each is started with the rank's own command line. A sitecustomize module holds it back
// before it reads its script, until it is sent the variables of a generation.
package preload

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nsd/nsd/internal/launch/proc"
)

//go:embed sitecustomize.py
var hook []byte

const (
	// refillDelay leaves the cores to the ranks while they connect.
	refillDelay = time.Second
	// maxHeldBytes is how much is kept, for the rank's output, of what the imports print.
	maxHeldBytes = 64 << 10
)

// A Config says what waits.
type Config struct {
	Modules []string
	// Commands are those of the node's ranks, with only the variables that are the same in every generation.
	Commands []proc.Command
	Changing []string // the names of the others
	Dir      string   // a private folder
}

// A Pool has at most one interpreter for each command. A nil one has none.
type Pool struct {
	config     Config
	supervisor *proc.Supervisor

	mu      sync.Mutex
	waiting []*waiter // by command; nil once taken
	refill  *time.Timer
}

// A waiter is an interpreter that has yet to get its variables.
type waiter struct {
	*proc.Child
	orders *os.File
	ready  chan struct{} // closed when it has imported the modules
	stderr *proc.Tail
}

// Open returns once every interpreter has imported the modules, or says why one has not.
func Open(ctx context.Context, s *proc.Supervisor, c Config) (*Pool, error) {
	p := &Pool{config: c, supervisor: s, waiting: make([]*waiter, len(c.Commands))}
	err := p.probe(ctx)
	if err == nil {
		err = p.fill()
	}
	for i := 0; i < len(p.waiting) && err == nil; i++ {
		err = p.waiting[i].awaitReady(ctx)
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("--preload: %w", err)
	}
	return p, nil
}

// probe tries the interpreter with no script, since one that ignores the hook would run the user's at once.
func (p *Pool) probe(ctx context.Context) error {
	if err := p.writeHook(); err != nil {
		return err
	}
	c := p.config.Commands[0]
	c.Args, c.Stdin = append(interpreter(c.Args), "-c", ""), nil
	w, err := p.start(c, nil)
	if err != nil {
		return err
	}
	defer w.discard()
	if err := w.awaitReady(ctx); err != nil {
		return fmt.Errorf("it needs Python 3.8 or later, which must heed PYTHONPATH, so not with -E, -I or -S: %w", err)
	}
	return nil
}

// writeHook is called for each start, as a cleaner of old temporary files may have come by.
func (p *Pool) writeHook() error {
	if p.config.Dir == "" || strings.Contains(p.config.Dir, ":") { // which would split it in PYTHONPATH
		return errors.New("it needs a folder for temporary files, with no colon in its path; set TMPDIR")
	}
	path := filepath.Join(p.config.Dir, "sitecustomize.py")
	if err := os.WriteFile(path+".new", hook, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (p *Pool) fill() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, w := range p.waiting {
		if w == nil && err == nil {
			if err = p.writeHook(); err == nil {
				p.waiting[i], err = p.start(p.config.Commands[i], p.config.Modules)
			}
		}
	}
	return err
}

func (p *Pool) start(c proc.Command, modules []string) (*waiter, error) {
	theirOrders, orders, errOrders := os.Pipe()
	ready, theirReady, errReady := os.Pipe()
	if err := cmp.Or(errOrders, errReady); err != nil {
		proc.CloseAll([]*os.File{theirOrders, orders, ready, theirReady})
		return nil, err
	}
	path := p.config.Dir
	if own := os.Getenv("PYTHONPATH"); own != "" {
		path += ":" + own
	}
	w := &waiter{orders: orders, ready: make(chan struct{}), stderr: &proc.Tail{Limit: maxHeldBytes}}
	c.Env = append(slices.Clip(c.Env), "PYTHONPATH="+path, "NSD_PRELOAD="+strings.Join(modules, " ")+";"+strings.Join(p.config.Changing, " "))
	c.Inherits = func(name string) bool { return !slices.Contains(p.config.Changing, name) }
	c.ExtraFiles, c.Waits = []*os.File{theirOrders, theirReady}, true
	c.Stdout.Held, c.Stderr.Held = &proc.Tail{Limit: maxHeldBytes}, w.stderr
	var err error
	if w.Child, err = p.supervisor.Start(c); err != nil {
		proc.CloseAll([]*os.File{orders, ready})
		return nil, err
	}
	go func() {
		defer ready.Close()
		if n, _ := ready.Read(make([]byte, 1)); n > 0 {
			close(w.ready)
		}
	}()
	return w, nil
}

// Take makes the interpreter of the command with that index run as c, even if it is still importing.
// It returns nil if there is none, and c must be started cold.
func (p *Pool) Take(index int, c proc.Command) *proc.Child {
	if p == nil || index < 0 || index >= len(p.config.Commands) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refillSoon()
	w := p.waiting[index]
	if p.waiting[index] = nil; w == nil {
		return nil
	}
	defer w.orders.Close()
	changing := slices.DeleteFunc(slices.Clone(c.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(p.config.Changing, name)
	})
	if !proc.Closed(w.Exited) {
		p.supervisor.Redirect(w.Child, c)
		if _, err := w.orders.WriteString(strings.Join(changing, "\x00") + "\x00\x00"); err == nil {
			return w.Child
		}
	}
	w.discard()
	p.supervisor.Notef("%s starts cold, as its waiting interpreter has ended: %v", c.Name, w.whyEnded())
	return nil
}

func (p *Pool) refillSoon() {
	if p.refill != nil {
		p.refill.Stop()
	}
	p.refill = time.AfterFunc(refillDelay, func() {
		if err := p.fill(); err != nil {
			p.supervisor.Notef("the next start will be cold: %v", err)
		}
	})
}

// Close ends the interpreters that wait. No Take may follow.
func (p *Pool) Close() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.waiting {
		if w != nil {
			w.discard()
		}
	}
	p.waiting = nil // which leaves a refill nothing to do
}

func (w *waiter) awaitReady(ctx context.Context) error {
	select {
	case <-w.ready:
		return nil
	case <-w.Exited:
		return w.whyEnded()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// whyEnded takes the reason for a refusal from standard error.
func (w *waiter) whyEnded() error {
	said := w.stderr.String()
	if exit, ok := errors.AsType[*proc.ExitError](w.Err); ok && exit.Signal == 0 && said != "" {
		return fmt.Errorf("%.2000s", said)
	}
	return cmp.Or(w.Err, errors.New("it has exited without waiting"))
}

func (w *waiter) discard() {
	w.orders.Close()
	w.Discard()
}
