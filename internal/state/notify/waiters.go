package notify

import "sync"

// Watch returns a channel that is closed when one of the topics may have changed.
// Watch first and read the state afterwards, and no change can slip between the
// two. The caller must call stop.
func (ws *Waiters) Watch(topics ...Topic) (changed <-chan struct{}, stop func()) {
	w := &watch{topics: topics, changed: make(chan struct{})}
	ws.add(w)
	return w.changed, func() { ws.remove(w) }
}

// Waiters are kept by topic, so a change costs nothing for those who wait for
// something else.
type Waiters struct {
	mu      sync.Mutex
	byTopic map[Topic]map[*watch]struct{}
}

type watch struct {
	topics  []Topic
	changed chan struct{}
	woken   bool
}

func (ws *Waiters) add(w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byTopic == nil {
		ws.byTopic = map[Topic]map[*watch]struct{}{}
	}
	for _, topic := range w.topics {
		if ws.byTopic[topic] == nil {
			ws.byTopic[topic] = map[*watch]struct{}{}
		}
		ws.byTopic[topic][w] = struct{}{}
	}
}

func (ws *Waiters) remove(w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, topic := range w.topics {
		if delete(ws.byTopic[topic], w); len(ws.byTopic[topic]) == 0 {
			delete(ws.byTopic, topic)
		}
	}
}

// Wake wakes all who watch one of the topics.
func (ws *Waiters) Wake(topics []Topic) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, topic := range topics {
		ws.wakeTopic(topic)
	}
}

// WakeAll is for a state that was replaced.
func (ws *Waiters) WakeAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for topic := range ws.byTopic {
		ws.wakeTopic(topic)
	}
}

func (ws *Waiters) wakeTopic(topic Topic) {
	for w := range ws.byTopic[topic] {
		if !w.woken {
			w.woken = true
			close(w.changed)
		}
	}
	delete(ws.byTopic, topic)
}
