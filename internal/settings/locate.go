package settings

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/nsd/nsd/internal/certpool"
	"github.com/nsd/nsd/internal/lines"
)

// A Locator finds a state folder's server, which moves. A client calls it before each
// attempt, with a context that ends with the call. It returns the same pointer for as
// long as the server stays. Any error but [ErrNotRunning] ends the call.
type Locator func(context.Context, Call) (*Location, error)

// A Call is what a client needs a server for.
type Call struct {
	Writes bool
	// Failed is the location that has failed an attempt since the last call, if any has.
	Failed *Location
}

// A Location is where a server runs, and how to get in.
type Location struct {
	Addrs []string
	Token string
	Roots *x509.CertPool // nil without TLS
	// Own says that it runs in this process, and is worth any wait.
	Own bool
}

// ErrNotRunning is worth another try, as a server may be about to start.
var ErrNotRunning = errors.New("no server is running")

// Follow returns a locator that starts no server. It reads the configuration that a
// running one keeps in its state folder, and again after each failure.
func Follow(dir string) Locator {
	var mu sync.Mutex
	var last *Location
	var doubted bool
	return func(_ context.Context, call Call) (*Location, error) {
		mu.Lock()
		defer mu.Unlock()
		if doubted = doubted || call.Failed == last; !doubted {
			return last, nil
		}
		at, err := readLocation(dir)
		if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESTALE) {
			return nil, fmt.Errorf("%w on the state folder %s; nsd run and nsd work start one", ErrNotRunning, dir)
		} else if err != nil {
			return nil, err
		}
		if doubted = false; last == nil || !slices.Equal(at.Addrs, last.Addrs) || at.Token != last.Token || !at.Roots.Equal(last.Roots) {
			last = at
		}
		return last, nil
	}
}

func readLocation(dir string) (*Location, error) {
	_, _ = os.ReadDir(dir) // which makes NFS forget that the file was missing
	s, err := Read(dir)
	if err != nil {
		return nil, err
	}
	at := &Location{Addrs: s.Addr}
	var tokenErr, caErr error
	if at.Token, tokenErr = lines.ReadToken(s.TokenFile); s.TLSCA != "" {
		at.Roots, caErr = certpool.Read(s.TLSCA)
	}
	return at, cmp.Or(tokenErr, caErr)
}
