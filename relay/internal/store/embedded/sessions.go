package embedded

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/perch/perch/relay/internal/store"
)

const (
	sessionsBucket = "sessions" // A bucket for each session, which holds the next four.
	recordKey      = "record"
	stateKey       = "state"
	logBucket      = "log"  // Entries by their last number.
	pinsBucket     = "pins" // Events by number.

	ownersBucket = "owners" // A bucket of session ids for each user.
)

// record is a session's stored description.
type record struct {
	store.Session
	// Bytes is the size of the log.
	Bytes int64
	// Seen is the host's last sign of life, to within a sweep.
	Seen time.Time
}

// load returns a zero record for a session that is not there.
func (s *Store) load(tx *bolt.Tx, id string) (r record, err error) {
	if stored := get(bucket(tx, sessionsBucket, id), recordKey); stored != nil {
		err = json.Unmarshal(stored, &r)
		r.Online = s.online(id)
	}
	return r, err
}

// save records a sign of life from the lease's host.
func save(tx *bolt.Tx, lease store.Lease, r *record) error {
	b, err := makeBucket(tx, sessionsBucket, lease.Session)
	if err != nil {
		return err
	}
	r.Seen, r.Online = time.Now(), lease.Online
	stored, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return b.Put([]byte(recordKey), stored)
}

// fenced runs fn in a transaction if the lease has the session's epoch, and
// returns the session as fn left it.
func (s *Store) fenced(transact func(func(*bolt.Tx) error) error, lease store.Lease, fn func(*bolt.Tx, *record) error) (store.Session, error) {
	var r record
	err := transact(func(tx *bolt.Tx) (err error) {
		if r, err = s.load(tx, lease.Session); err != nil || r.Epoch != lease.Epoch {
			return err
		}
		return fn(tx, &r)
	})
	if err == nil && r.Epoch != lease.Epoch {
		err = store.ErrFenced
	}
	return r.Session, err
}

// Session implements store.Logs.
func (s *Store) Session(_ context.Context, id string) (store.Session, error) {
	var r record
	err := s.events.View(func(tx *bolt.Tx) (err error) {
		r, err = s.load(tx, id)
		return err
	})
	return r.Session, err
}

// Snapshot implements store.Logs.
func (s *Store) Snapshot(_ context.Context, id string) (store.Session, store.Snapshot, error) {
	var r record
	var snapshot store.Snapshot
	err := s.events.View(func(tx *bolt.Tx) (err error) {
		snapshot.State = bytes.Clone(get(bucket(tx, sessionsBucket, id), stateKey))
		for _, pin := range each(bucket(tx, sessionsBucket, id, pinsBucket)) {
			snapshot.Pins = append(snapshot.Pins, bytes.Clone(pin))
		}
		r, err = s.load(tx, id)
		return err
	})
	return r.Session, snapshot, err
}

// List implements store.Logs.
func (s *Store) List(_ context.Context, user string, after store.Place, limit int) (page []store.Listed, err error) {
	err = s.events.View(func(tx *bolt.Tx) error {
		for id := range each(bucket(tx, ownersBucket, user)) {
			r, err := s.load(tx, string(id))
			if err != nil {
				return err
			}
			if place := (store.Place{Millis: r.Updated.UnixMilli(), ID: string(id)}); place.Follows(after) {
				page = append(page, store.Listed{Session: r.Session, Place: place})
			}
		}
		slices.SortFunc(page, func(a, b store.Listed) int { return a.Place.Compare(b.Place) })
		page = page[:min(limit, len(page))]
		for i := range page {
			page[i].State = bytes.Clone(get(bucket(tx, sessionsBucket, page[i].Place.ID), stateKey))
		}
		return nil
	})
	return page, err
}

// Usage implements store.Logs.
func (s *Store) Usage(_ context.Context, user string) (usage store.Usage, err error) {
	err = s.events.View(func(tx *bolt.Tx) error {
		for key := range each(bucket(tx, ownersBucket, user)) {
			id := string(key)
			r, err := s.load(tx, id)
			if err != nil {
				return err
			}
			_, pins := measure(bucket(tx, sessionsBucket, id, pinsBucket))
			_, inbox := measure(bucket(tx, inboxesBucket, id))
			usage.Sessions++
			usage.Bytes += r.Bytes + int64(pins+inbox+len(get(bucket(tx, sessionsBucket, id), stateKey)))
		}
		return nil
	})
	return usage, err
}

// Count implements store.Logs.
func (s *Store) Count(_ context.Context, user string) (count int, err error) {
	err = s.events.View(func(tx *bolt.Tx) error {
		count, _ = measure(bucket(tx, ownersBucket, user))
		return nil
	})
	return count, err
}

// Claim implements store.Logs.
func (s *Store) Claim(_ context.Context, lease store.Lease, was store.Session) (store.Session, error) {
	var r record
	err := s.events.write(func(tx *bolt.Tx) (err error) {
		if r, err = s.load(tx, lease.Session); err != nil || r.Epoch != was.Epoch || r.Head.Seq != was.Head.Seq {
			return err
		}
		r.Owner, r.Epoch, r.Updated = lease.Owner, lease.Epoch, cmp.Or(r.Updated, time.Now())
		owned, err := makeBucket(tx, ownersBucket, lease.Owner)
		if err != nil {
			return err
		}
		tx.OnCommit(func() {
			s.setOnline(lease)
			s.tellBoth(lease.Session, store.Changed)
		})
		return errors.Join(owned.Put([]byte(lease.Session), nil), save(tx, lease, &r))
	})
	return r.Session, err
}

// Touch implements store.Logs. Most heartbeats do not reach the disk.
func (s *Store) Touch(_ context.Context, lease store.Lease) (store.Session, error) {
	var due bool
	session, err := s.fenced(s.events.View, lease, func(_ *bolt.Tx, r *record) error {
		due = time.Since(r.Seen) > s.sweepEvery()
		return nil
	})
	if due {
		session, err = s.fenced(s.events.write, lease, func(tx *bolt.Tx, r *record) error { return save(tx, lease, r) })
	}
	if err != nil {
		return session, err
	}
	s.setOnline(lease)
	if before := session.Online; before > lease.Online || before == 0 && lease.Online > 0 || due {
		s.bus.Deliver(store.ToViewers(lease.Session), store.Message{Kind: store.Changed})
	}
	session.Online = lease.Online
	return session, nil
}

// Delete implements store.Logs.
func (s *Store) Delete(_ context.Context, id, owner string) error {
	return s.events.write(func(tx *bolt.Tx) error {
		tx.OnCommit(func() { s.tellBoth(id, store.Deleted) })
		return errors.Join(dropSession(tx, id, owner), dropBucket(bucket(tx, inboxesBucket), id))
	})
}

func dropSession(tx *bolt.Tx, id, owner string) error {
	if owned := bucket(tx, ownersBucket, owner); owned != nil {
		if err := owned.Delete([]byte(id)); err != nil {
			return err
		}
	}
	return dropBucket(bucket(tx, sessionsBucket), id)
}
