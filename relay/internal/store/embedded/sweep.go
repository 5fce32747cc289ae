package embedded

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/relay/internal/store"
)

func (s *Store) sweepEvery() time.Duration { return min(time.Minute, s.retention.Time/4) }

// sweepUntil removes what has outlived its time, until ctx ends.
func (s *Store) sweepUntil(ctx context.Context, log *slog.Logger) {
	for tick := time.Tick(s.sweepEvery()); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		s.mu.Lock()
		maps.DeleteFunc(s.onlineUntil, func(_ string, until time.Time) bool { return time.Since(until) > 0 })
		s.mu.Unlock()
		_, err := s.Names(ctx, store.Invites)
		if err := errors.Join(err, s.accounts.write(sweepAccounts), s.sweepSessions(ctx), s.events.write(sweepInboxes)); err != nil && ctx.Err() == nil {
			log.Warn("cannot remove expired data", "error", err)
		}
	}
}

func (s *Store) sweepSessions(ctx context.Context) error {
	// Seen may be a sweep behind the host's last heartbeat.
	expired := func(r record) bool { return r.Online == 0 && time.Since(r.Seen) > s.retention.Time+s.sweepEvery() }
	var candidates []string
	err := s.events.View(func(tx *bolt.Tx) error {
		for id := range each(bucket(tx, sessionsBucket)) {
			if r, err := s.load(tx, string(id)); err == nil && expired(r) {
				candidates = append(candidates, string(id))
			}
		}
		return nil
	})
	for _, id := range candidates {
		if links, linksErr := s.Links(ctx, id); len(links) > 0 || linksErr != nil {
			err = errors.Join(err, linksErr)
			continue
		}
		err = errors.Join(err, s.events.write(func(tx *bolt.Tx) error {
			r, err := s.load(tx, id)
			if err != nil || !expired(r) {
				return err
			}
			return dropSession(tx, id, r.Owner)
		}))
	}
	return err
}

func sweepInboxes(tx *bolt.Tx) error {
	return dropBuckets(bucket(tx, inboxesBucket), func(inbox *bolt.Bucket) bool {
		return sinceMicros(inbox.Sequence()) > limits.PromptLapse
	})
}

func sweepAccounts(tx *bolt.Tx) error {
	gone := func(id, _ []byte) bool {
		c, err := credential(tx, string(id))
		return c == nil && err == nil
	}
	return errors.Join(
		remove(bucket(tx, revokedBucket), func(_, times []byte) bool { return sinceMicros(keyNumber(times[8:])) > 0 }),
		remove(bucket(tx, credentialsBucket), gone),
		dropBuckets(bucket(tx, linksBucket), func(links *bolt.Bucket) bool {
			for id := range each(links) {
				if !gone(id, nil) {
					return false
				}
			}
			return true
		}),
	)
}
