package embedded

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

// Append implements store.Logs.
func (s *Store) Append(_ context.Context, lease store.Lease, a wire.Append) (store.Session, error) {
	entry, marks := a.Encode(nil), a.Marks()
	return s.fenced(s.events.write, lease, func(tx *bolt.Tx, r *record) error {
		session := bucket(tx, sessionsBucket, lease.Session)
		if a.Base != nil && r.Head.Seq < a.Prev.Seq {
			r.Head, r.First, r.Bytes = a.Prev, 0, 0
			if err := errors.Join(dropBucket(session, logBucket), dropBucket(session, pinsBucket), session.Delete([]byte(stateKey))); err != nil {
				return err
			}
		}
		if r.Head != a.Prev {
			return nil
		}
		log, err := session.CreateBucketIfNotExists([]byte(logBucket))
		if err != nil {
			return err
		}
		log.FillPercent = 1 // Entries are only ever added at the end.
		if r.First == 0 {
			r.First = a.Prev.Seq + 1
		}
		r.Head, r.Writer, r.Updated = a.Last, lease.Epoch.RunID, time.Now()
		r.Bytes += int64(len(entry))
		tx.OnCommit(func() {
			s.setOnline(lease)
			s.bus.Deliver(store.ToViewers(lease.Session), store.Message{Kind: store.Events, Batch: a.Batch})
		})
		return errors.Join(log.Put(numberKey(a.Last.Seq), entry), s.trim(log, r), mark(session, marks), save(tx, lease, r))
	})
}

// Extend implements store.Logs. The commit is what costs, so there is no cheaper way.
func (s *Store) Extend(ctx context.Context, lease store.Lease, b wire.Batch) (bool, error) {
	session, err := s.Append(ctx, lease, wire.Append{Batch: b, Plain: true})
	return session.Head == b.Last, err
}

func (s *Store) trim(log *bolt.Bucket, r *record) error {
	for r.Bytes > s.retention.Bytes {
		key, oldest := log.Cursor().Seek(numberKey(r.First))
		if key == nil || keyNumber(key) == r.Head.Seq {
			break
		}
		r.First, r.Bytes = keyNumber(key)+1, r.Bytes-int64(len(oldest))
		if err := log.Delete(key); err != nil {
			return err
		}
	}
	return nil
}

func mark(session *bolt.Bucket, marks wire.Marks) error {
	pins, err := session.CreateBucketIfNotExists([]byte(pinsBucket))
	if err != nil {
		return err
	}
	if marks.State != nil {
		err = errors.Join(session.Put([]byte(stateKey), marks.State),
			remove(pins, func(key, _ []byte) bool { return !slices.Contains(marks.Keep, keyNumber(key)) }))
	}
	if len(marks.Pins) == 0 {
		return err
	}
	count, size := measure(pins)
	for seq, event := range marks.Pins {
		if count < limits.Pins && size+len(event) <= limits.PinnedBytes {
			count, size, err = count+1, size+len(event), errors.Join(err, pins.Put(numberKey(seq), event))
		}
	}
	return err
}

// Read implements store.Logs.
func (s *Store) Read(_ context.Context, id string, span store.Span) (entries []wire.Batch, err error) {
	err = s.events.View(func(tx *bolt.Tx) error {
		log := bucket(tx, sessionsBucket, id, logBucket)
		if log == nil {
			return nil
		}
		c := log.Cursor()
		start, step := span.From, c.Next
		if span.Backward {
			start, step = span.To, c.Prev
		}
		key, stored := c.Seek(numberKey(start))
		if key == nil && span.Backward {
			key, stored = c.Last()
		}
		for size := 0; key != nil && size < span.Bytes; key, stored = step() {
			entry, err := wire.DecodeBatch(stored)
			if err != nil || entry.Last.Seq < span.From || entry.Prev.Seq >= span.To {
				return err
			}
			entry.Data = bytes.Clone(entry.Data)
			entries = append(entries, entry)
			size += len(stored)
		}
		return nil
	})
	if span.Backward {
		slices.Reverse(entries)
	}
	return entries, err
}
