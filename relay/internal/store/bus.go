package store

import (
	"slices"
	"sync"

	"github.com/perch/perch/relay/internal/wire"
)

// Topic names a stream of messages about a session.
type Topic struct {
	Session string
	ForHost bool
}

// ToViewers is the topic that a session's feeds follow.
func ToViewers(session string) Topic { return Topic{Session: session} }

// ToHost is the topic that a session's host stream follows. A node follows it only
// while it has that stream, and a store may count on that.
func ToHost(session string) Topic { return Topic{Session: session, ForHost: true} }

// Kind says what a message is about. The values are part of the Redis format.
type Kind byte

// The kinds of message.
const (
	// Changed asks the receiver to look at the store again.
	Changed Kind = 'c'
	// Deleted says that the session has been removed.
	Deleted Kind = 'x'
	// Events carries a Batch that has just been stored. An encoded batch starts
	// with this byte, so a log's entry is also its message.
	Events Kind = 0
	// Draft carries a Frame for every viewer, to follow event After.
	Draft Kind = 'd'
	// Reply carries a Frame for one Viewer.
	Reply Kind = 'r'
	// Commands says that the inbox has grown.
	Commands Kind = 'i'
	// Audience says that a feed's attendance has changed.
	Audience Kind = 'a'
)

// Message is news of a session.
type Message struct {
	Kind  Kind
	Batch wire.Batch
	// Frame is an encoded WatchResponse.
	Frame  []byte
	After  uint64
	Viewer string
}

// Size is about what the message costs to hold.
func (m Message) Size() int { return 128 + len(m.Batch.Data) + len(m.Frame) }

// Bus hands messages to the subscribers in this process. Its zero value is
// ready to use.
type Bus struct {
	mu     sync.RWMutex
	topics map[Topic][]*func(Message) // Each slice is replaced, never changed.
}

// Subscribe adds a receiver. A delivery that has begun may outlast cancel.
func (b *Bus) Subscribe(topic Topic, receive func(Message)) (cancel func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.topics == nil {
		b.topics = map[Topic][]*func(Message){}
	}
	b.topics[topic] = append(slices.Clip(b.topics[topic]), &receive)
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.topics[topic] = slices.DeleteFunc(slices.Clone(b.topics[topic]), func(r *func(Message)) bool { return r == &receive })
		if len(b.topics[topic]) == 0 {
			delete(b.topics, topic)
		}
	}
}

// Deliver calls each of a topic's receivers.
func (b *Bus) Deliver(topic Topic, m Message) {
	b.mu.RLock()
	receivers := b.topics[topic]
	b.mu.RUnlock()
	for _, receive := range receivers {
		(*receive)(m)
	}
}
