package replica

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// simDice are seeded random numbers that goroutines may share.
type simDice struct {
	mu   sync.Mutex
	rand *rand.Rand
}

func newSimDice(seed, stream uint64) *simDice {
	return &simDice{rand: rand.New(rand.NewPCG(seed, stream))}
}

func (d *simDice) below(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rand.IntN(n)
}

// between makes each order of magnitude as likely as the next.
func (d *simDice) between(low, high time.Duration) time.Duration {
	const steps = 1 << 30
	return time.Duration(float64(low) * math.Pow(float64(high)/float64(low), float64(d.below(steps))/steps))
}

func pick[T any](d *simDice, from []T) T { return from[d.below(len(from))] }

// simCounts is what happened in all runs, by group and name.
type simCounts struct {
	mu     sync.Mutex
	groups map[string]map[string]int
}

func newSimCounts() *simCounts { return &simCounts{groups: map[string]map[string]int{}} }

func (c *simCounts) add(group, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.groups[group] == nil {
		c.groups[group] = map[string]int{}
	}
	c.groups[group][name]++
}

func (c *simCounts) of(group string) map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.groups[group])
}

func (c *simCounts) total(group string) (total int) {
	for _, n := range c.of(group) {
		total += n
	}
	return total
}

// String is for when the runs are over.
func (c *simCounts) String() string {
	var text strings.Builder
	for _, group := range slices.Sorted(maps.Keys(c.groups)) {
		fmt.Fprintf(&text, "\n%d %s: %s", c.total(group), group, strings.TrimPrefix(fmt.Sprint(c.groups[group]), "map"))
	}
	return text.String()
}
