package redis

import (
	"context"
	"time"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/relay/internal/store"
)

// Enqueue implements store.Inboxes.
func (s *Store) Enqueue(ctx context.Context, id string, command []byte) error {
	added, err := s.run(ctx, s.lua.enqueue, id, command, limits.InboxCommands, limits.Inbox, limits.PromptLapse.Milliseconds()).Bool()
	if err == nil && !added {
		return store.ErrInboxFull
	}
	return err
}

// Pending implements store.Inboxes.
func (s *Store) Pending(ctx context.Context, lease store.Lease, after uint64) ([]store.Delivery, error) {
	reply, err := s.run(ctx, s.lua.pending, lease.Session, encodeEpoch(lease.Epoch), after, limits.Batch).Slice()
	var pending []store.Delivery
	for _, item := range reply {
		if parts, ok := item.([]any); ok && len(parts) == 3 {
			pending = append(pending, store.Delivery{
				ID: uint64(number(parts[0])), Waited: time.Duration(number(parts[1])) * time.Microsecond, Command: []byte(text(parts[2])),
			})
		}
	}
	return pending, err
}

// Take implements store.Inboxes.
func (s *Store) Take(ctx context.Context, lease store.Lease, deliveries []uint64) error {
	args := []any{encodeEpoch(lease.Epoch)}
	for _, id := range deliveries {
		args = append(args, id)
	}
	return s.run(ctx, s.lua.take, lease.Session, args...).Err()
}
