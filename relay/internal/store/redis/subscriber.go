package redis

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/perch/perch/relay/internal/store"
)

const (
	pingEvery  = time.Second
	redialWait = 200 * time.Millisecond
	// confirmWait is how long a new subscriber waits for Redis. It then goes on,
	// since the store has everything that must not be missed.
	confirmWait = 500 * time.Millisecond
)

// subscriber keeps one connection subscribed to the topics that this node wants.
// It uses plain channels, which in a Cluster reach every shard.
//
// A node that has a session's host does not listen to the viewers' channel, where
// it would hear its own words. It tells its viewers itself, and passes on what the
// host's channel says of changes made elsewhere.
type subscriber struct {
	redis   goredis.UniversalClient
	prefix  string
	log     *slog.Logger
	bus     store.Bus
	changed chan struct{}
	ctx     context.Context
	stop    context.CancelFunc
	start   sync.Once
	running sync.WaitGroup

	mu     sync.Mutex
	wanted map[store.Topic]*subscription
	// dirty holds the topics that Redis has yet to be told of.
	dirty map[store.Topic]bool
}

type subscription struct {
	users     int
	confirmed context.Context
	confirm   context.CancelFunc
}

func newSubscriber(client goredis.UniversalClient, prefix string, log *slog.Logger) *subscriber {
	s := &subscriber{
		redis: client, prefix: prefix, log: log, changed: make(chan struct{}, 1),
		wanted: map[store.Topic]*subscription{}, dirty: map[store.Topic]bool{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// A channel's name is the prefix, one of these, and the session's id.
const viewersChannel, hostChannel = "viewers:", "host:"

func (s *subscriber) channel(topic store.Topic) string {
	if topic.ForHost {
		return s.prefix + hostChannel + topic.Session
	}
	return s.prefix + viewersChannel + topic.Session
}

func (s *subscriber) topic(channel string) store.Topic {
	name := strings.TrimPrefix(channel, s.prefix)
	if session, ok := strings.CutPrefix(name, hostChannel); ok {
		return store.ToHost(session)
	}
	return store.ToViewers(strings.TrimPrefix(name, viewersChannel))
}

// isLocal reports whether a topic is one that this node speaks on by itself. The
// caller holds the lock.
func (s *subscriber) isLocal(topic store.Topic) bool {
	return !topic.ForHost && s.wanted[store.ToHost(topic.Session)] != nil
}

func (s *subscriber) hasHost(session string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isLocal(store.ToViewers(session))
}

// receive passes on a message from Redis.
func (s *subscriber) receive(topic store.Topic, m store.Message) {
	change := m.Kind == store.Changed || m.Kind == store.Deleted
	if change && topic.ForHost {
		s.bus.Deliver(store.ToViewers(topic.Session), m)
	}
	// The node's own words come back until Redis has been told to stop.
	if change || topic.ForHost || !s.hasHost(topic.Session) {
		s.bus.Deliver(topic, m)
	}
}

// tellViewers tells this node's viewers what it has sent to all the others.
func (s *subscriber) tellViewers(session string, messages ...store.Message) {
	if s.hasHost(session) {
		for _, m := range messages {
			s.bus.Deliver(store.ToViewers(session), m)
		}
	}
}

func (s *subscriber) wait() {
	s.start.Do(func() {})
	s.running.Wait()
}

func (s *subscriber) subscribe(ctx context.Context, topic store.Topic, receive func(store.Message)) (cancel func()) {
	leaveBus := s.bus.Subscribe(topic, receive)
	s.mu.Lock()
	sub := s.wanted[topic]
	if sub == nil {
		sub = &subscription{}
		sub.confirmed, sub.confirm = context.WithCancel(context.Background())
		s.wanted[topic] = sub
		s.mark(topic)
	}
	if sub.users++; s.isLocal(topic) {
		sub.confirm()
	}
	s.mu.Unlock()
	s.start.Do(func() { s.running.Go(s.run) })

	select {
	case <-sub.confirmed.Done():
	case <-time.After(confirmWait):
	case <-ctx.Done():
	}
	return func() {
		leaveBus()
		s.mu.Lock()
		defer s.mu.Unlock()
		if sub.users--; sub.users == 0 {
			delete(s.wanted, topic)
			s.mark(topic)
		}
	}
}

func (s *subscriber) mark(topic store.Topic) {
	s.dirty[topic] = true
	if viewers := store.ToViewers(topic.Session); s.wanted[viewers] != nil {
		s.dirty[viewers] = true
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *subscriber) run() {
	for {
		err := s.connection()
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(redialWait):
			s.log.Debug("subscribing to Redis again", "error", err)
		}
	}
}

// connection serves one connection, until it fails or falls silent.
func (s *subscriber) connection() error {
	s.mu.Lock()
	clear(s.dirty)
	for topic := range s.wanted {
		s.mark(topic)
	}
	s.mu.Unlock()

	ctx, cancel := context.WithCancel(s.ctx)
	conn := s.redis.Subscribe(ctx)
	var writer sync.WaitGroup
	defer writer.Wait()
	defer cancel()
	writer.Go(func() {
		defer conn.Close()
		s.write(ctx, conn)
	})
	for {
		received, err := conn.ReceiveTimeout(ctx, callTimeout)
		if err != nil {
			return err
		}
		switch m := received.(type) {
		case *goredis.Message:
			s.receive(s.topic(m.Channel), decodeMessage(view(m.Payload)))
		case *goredis.Subscription:
			if m.Kind == "subscribe" {
				s.confirm(s.topic(m.Channel))
			}
		}
	}
}

// confirm tells a topic's receivers to look for what came before this moment.
func (s *subscriber) confirm(topic store.Topic) {
	s.receive(topic, store.Message{Kind: store.Changed})
	s.mu.Lock()
	defer s.mu.Unlock()
	if sub := s.wanted[topic]; sub != nil {
		sub.confirm()
	}
}

// write keeps Redis up to date with the topics, and gives the reader something
// to hear on a quiet connection.
func (s *subscriber) write(ctx context.Context, conn *goredis.PubSub) {
	var err error
	for ping := time.Tick(pingEvery); err == nil; {
		select {
		case <-ctx.Done():
			return
		case <-ping:
			err = conn.Ping(ctx)
		case <-s.changed:
			added, removed := s.takeChanges()
			if len(added) > 0 {
				err = conn.Subscribe(ctx, added...)
			}
			if len(removed) > 0 && err == nil {
				err = conn.Unsubscribe(ctx, removed...)
			}
		}
	}
}

func (s *subscriber) takeChanges() (added, removed []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for topic := range s.dirty {
		switch sub := s.wanted[topic]; {
		case sub != nil && !s.isLocal(topic):
			added = append(added, s.channel(topic))
		case sub != nil:
			sub.confirm()
			fallthrough
		default:
			removed = append(removed, s.channel(topic))
		}
	}
	clear(s.dirty)
	return added, removed
}
