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

func (s *subscriber) channel(topic store.Topic) string { return s.prefix + string(topic) }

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
	sub.users++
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
			s.bus.Deliver(s.topic(m.Channel), decodeMessage(view(m.Payload)))
		case *goredis.Subscription:
			if m.Kind == "subscribe" {
				s.confirm(s.topic(m.Channel))
			}
		}
	}
}

func (s *subscriber) topic(channel string) store.Topic {
	return store.Topic(strings.TrimPrefix(channel, s.prefix))
}

// confirm tells a topic's receivers to look for what came before this moment.
func (s *subscriber) confirm(topic store.Topic) {
	s.bus.Deliver(topic, store.Message{Kind: store.Changed})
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
		if s.wanted[topic] != nil {
			added = append(added, s.channel(topic))
		} else {
			removed = append(removed, s.channel(topic))
		}
	}
	clear(s.dirty)
	return added, removed
}
