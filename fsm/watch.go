package fsm

import "sync"

// A Topic is something in the state that can be waited for.
type Topic struct {
	kind topicKind
	name string
}

type topicKind uint8

const (
	indexTopic topicKind = iota
	tagTopic
	typeTopic
)

// IndexTopic changes with every entry.
var IndexTopic = Topic{kind: indexTopic}

// TagTopic changes when name gets a tag.
func TagTopic(name string) Topic { return Topic{kind: tagTopic, name: name} }

// TypeTopic changes when name gets a datatype ID.
func TypeTopic(name string) Topic { return Topic{kind: typeTopic, name: name} }

// Watch returns a channel that is closed when the topic may have changed. Watch
// first and read the state afterwards, and no change can slip between the two.
// The caller must call stop, once.
func (m *Machine) Watch(topic Topic) (changed <-chan struct{}, stop func()) {
	w := m.waiters.join(topic)
	return w.changed, func() { m.waiters.leave(topic, w) }
}

// waiters has one channel for each topic that is watched, so a change costs
// nothing for those who wait on something else.
type waiters struct {
	mu      sync.Mutex
	byTopic map[Topic]*watch
}

type watch struct {
	changed chan struct{}
	users   int
}

func (ws *waiters) join(topic Topic) *watch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byTopic[topic]
	if w == nil {
		if ws.byTopic == nil {
			ws.byTopic = map[Topic]*watch{}
		}
		w = &watch{changed: make(chan struct{})}
		ws.byTopic[topic] = w
	}
	w.users++
	return w
}

func (ws *waiters) leave(topic Topic, w *watch) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w.users--; w.users == 0 && ws.byTopic[topic] == w {
		delete(ws.byTopic, topic)
	}
}

func (ws *waiters) wake(topics []Topic) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, topic := range topics {
		if w := ws.byTopic[topic]; w != nil {
			close(w.changed)
			delete(ws.byTopic, topic)
		}
	}
}

func (ws *waiters) wakeAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.byTopic {
		close(w.changed)
	}
	clear(ws.byTopic)
}
