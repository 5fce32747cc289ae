package embedded

import (
	"bytes"
	"context"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/relay/internal/store"
)

// inboxesBucket has a bucket of commands for each session. A command's key is
// when it came, in microseconds, and the bucket's sequence is the latest key.
const inboxesBucket = "inboxes"

func sinceMicros(at uint64) time.Duration { return max(0, time.Since(time.UnixMicro(int64(at)))) }

// Enqueue implements store.Inboxes.
func (s *Store) Enqueue(_ context.Context, id string, command []byte) error {
	var full bool
	err := s.events.write(func(tx *bolt.Tx) error {
		inbox, err := makeBucket(tx, inboxesBucket, id)
		if err != nil {
			return err
		}
		count, size := measure(inbox)
		if full = count >= limits.InboxCommands || size+len(command) > limits.Inbox; full {
			return nil
		}
		key := max(inbox.Sequence()+1, uint64(time.Now().UnixMicro()))
		if err := inbox.SetSequence(key); err != nil {
			return err
		}
		tx.OnCommit(func() { s.bus.Deliver(store.ToHost(id), store.Message{Kind: store.Commands}) })
		return inbox.Put(numberKey(key), command)
	})
	if err == nil && full {
		return store.ErrInboxFull
	}
	return err
}

// Pending implements store.Inboxes.
func (s *Store) Pending(_ context.Context, lease store.Lease, after uint64) (pending []store.Delivery, err error) {
	_, err = s.fenced(s.events.View, lease, func(tx *bolt.Tx, _ *record) error {
		size := 0
		for key, command := range each(bucket(tx, inboxesBucket, lease.Session)) {
			if id := keyNumber(key); id > after && size < limits.Batch {
				pending = append(pending, store.Delivery{ID: id, Command: bytes.Clone(command), Waited: sinceMicros(id)})
				size += len(command)
			}
		}
		return nil
	})
	return pending, err
}

// Take implements store.Inboxes.
func (s *Store) Take(_ context.Context, lease store.Lease, deliveries []uint64) error {
	_, err := s.fenced(s.events.write, lease, func(tx *bolt.Tx, _ *record) error {
		return remove(bucket(tx, inboxesBucket, lease.Session), func(key, _ []byte) bool {
			return slices.Contains(deliveries, keyNumber(key))
		})
	})
	return err
}
