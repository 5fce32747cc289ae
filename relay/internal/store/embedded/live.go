package embedded

import (
	"bytes"
	"context"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/perch/perch/relay/internal/store"
)

type attendance struct {
	store.Attendance
	until time.Time
}

// Subscribe implements store.Live.
func (s *Store) Subscribe(_ context.Context, topic store.Topic, receive func(store.Message)) (cancel func()) {
	return s.bus.Subscribe(topic, receive)
}

// Publish implements store.Live.
func (s *Store) Publish(_ context.Context, lease store.Lease, messages []store.Message) error {
	if _, err := s.fenced(s.events.View, lease, func(*bolt.Tx, *record) error { return nil }); err != nil {
		return err
	}
	for _, m := range messages {
		s.bus.Deliver(store.ToViewers(lease.Session), m)
	}
	return nil
}

// Attend implements store.Live.
func (s *Store) Attend(ctx context.Context, id, feed string, a store.Attendance, ttl time.Duration) (store.Session, error) {
	s.mu.Lock()
	feeds := s.audiences[id]
	if feeds == nil {
		feeds = map[string]attendance{}
		s.audiences[id] = feeds
	}
	before := feeds[feed]
	feeds[feed] = attendance{a, time.Now().Add(ttl)}
	if len(a.Audience) == 0 {
		if delete(feeds, feed); len(feeds) == 0 {
			delete(s.audiences, id)
		}
	}
	s.mu.Unlock()
	if before.Joins != a.Joins || !bytes.Equal(before.Audience, a.Audience) {
		s.bus.Deliver(store.ToHost(id), store.Message{Kind: store.Audience})
	}
	return s.Session(ctx, id)
}

// Attendance implements store.Live.
func (s *Store) Attendance(_ context.Context, id string) (map[string]store.Attendance, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	feeds := map[string]store.Attendance{}
	for feed, a := range s.audiences[id] {
		if time.Now().Before(a.until) {
			feeds[feed] = a.Attendance
		}
	}
	return feeds, nil
}

func (s *Store) tellBoth(id string, kind store.Kind) {
	s.bus.Deliver(store.ToViewers(id), store.Message{Kind: kind})
	s.bus.Deliver(store.ToHost(id), store.Message{Kind: kind})
}

func (s *Store) online(id string) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(0, time.Until(s.onlineUntil[id]))
}

func (s *Store) setOnline(lease store.Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onlineUntil[lease.Session] = time.Now().Add(lease.Online)
}
