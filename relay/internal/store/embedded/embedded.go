// Package embedded is the store of a relay with one node: files in a folder.
//
//	accounts.db                   credentials and revocations
//	users/, signons/, invites/,
//	settings/                     a file for each record
//	events/events.db              sessions, logs and inboxes, which hosts can refill
//
// Presence and audiences end with the process, so they are kept in memory.
package embedded

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/perch/perch/relay/internal/store"
)

// Store implements store.Store.
type Store struct {
	*Records
	retention store.Retention
	accounts  *database
	events    *database
	bus       store.Bus

	stopSweeping context.CancelFunc
	sweeper      sync.WaitGroup

	mu          sync.Mutex
	onlineUntil map[string]time.Time
	audiences   map[string]map[string]attendance // By session, then feed.
}

// Open opens or creates the store in dir. One process at a time can.
func Open(dir string, retention store.Retention, log *slog.Logger) (*Store, error) {
	records, err := OpenRecords(dir)
	if err != nil {
		return nil, err
	}
	accounts, err := openDatabase(filepath.Join(dir, "accounts.db"), "restore it from a backup",
		credentialsBucket, linksBucket, revokedBucket)
	if err != nil {
		return nil, err
	}
	events, err := openDatabase(filepath.Join(dir, "events", "events.db"), "delete it, and hosts will refill it",
		sessionsBucket, ownersBucket, inboxesBucket)
	if err != nil {
		return nil, errors.Join(err, accounts.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Store{
		Records: records, retention: retention, accounts: accounts, events: events, stopSweeping: cancel,
		onlineUntil: map[string]time.Time{}, audiences: map[string]map[string]attendance{},
	}
	s.sweeper.Go(func() { s.sweepUntil(ctx, log) })
	return s, nil
}

// Check implements store.Store. Files that are open stay within reach.
func (s *Store) Check(context.Context) error { return nil }

// Close implements store.Store.
func (s *Store) Close() error {
	s.stopSweeping()
	s.sweeper.Wait()
	return errors.Join(s.events.Close(), s.accounts.Close())
}
