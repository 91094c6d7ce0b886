//go:build linux

package main

import (
	"errors"
	"fmt"
	"sync"
)

var errWrongID = errors.New("wrong ID")

// A ledger is the IDs that one space has handed out. Its zero value is empty.
type ledger struct {
	mu    sync.Mutex
	words map[uint64]uint64 // a bit for each ID
}

// add fails if id came before.
func (l *ledger) add(id uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	word, bit := l.words[id/64], uint64(1)<<(id%64)
	if word&bit != 0 {
		return fmt.Errorf("%w: %d came twice", errWrongID, id)
	}
	if l.words == nil {
		l.words = map[uint64]uint64{}
	}
	l.words[id/64] = word | bit
	return nil
}
