package feed

import "slices"

// A group is the watchers that wait for the next change to one prefix.
type group struct {
	watchers int
	woken    chan struct{}
	// resume is set when they are woken: none of their changes came before it.
	resume *Position
}

// prefixes holds the groups of one stream. A change costs a lookup for each length
// of prefix, however many wait for other names.
type prefixes struct {
	groups  map[string]*group
	lengths []lengthCount // in rising order
}

type lengthCount struct{ length, groups int }

func (h *history) join(stream Stream, prefix string) *group {
	p := h.waiting[stream]
	if p == nil {
		p = &prefixes{groups: map[string]*group{}}
		h.waiting[stream] = p
	}
	g := p.groups[prefix]
	if g == nil {
		g = &group{woken: make(chan struct{})}
		p.groups[prefix] = g
		p.count(len(prefix), +1)
	}
	g.watchers++
	return g
}

func (h *history) leave(stream Stream, prefix string, g *group) {
	p := h.waiting[stream]
	if g.watchers--; g.watchers == 0 && g.resume == nil {
		p.remove(prefix)
	}
	if p != nil && len(p.groups) == 0 {
		delete(h.waiting, stream)
	}
}

// wakeAll gives the watchers no position to resume from, so they reset.
func (h *history) wakeAll(stream Stream) {
	if p := h.waiting[stream]; p != nil {
		for prefix := range p.groups {
			p.wake(prefix, Position{})
		}
	}
}

func (p *prefixes) wakeMatching(name string, at Position) {
	for i := len(p.lengths) - 1; i >= 0; i-- { // backwards, as waking may delete that one
		if n := p.lengths[i].length; n <= len(name) {
			p.wake(name[:n], at)
		}
	}
}

func (p *prefixes) wake(prefix string, resume Position) {
	if g := p.groups[prefix]; g != nil {
		g.resume = new(resume)
		close(g.woken)
		p.remove(prefix)
	}
}

func (p *prefixes) remove(prefix string) {
	delete(p.groups, prefix)
	p.count(len(prefix), -1)
}

func (p *prefixes) count(length, n int) {
	i, found := slices.BinarySearchFunc(p.lengths, length, func(c lengthCount, length int) int { return c.length - length })
	if !found {
		p.lengths = slices.Insert(p.lengths, i, lengthCount{length: length})
	}
	if p.lengths[i].groups += n; p.lengths[i].groups == 0 {
		p.lengths = slices.Delete(p.lengths, i, i+1)
	}
}
