package service

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	// creditShare is the part of a quota that a node lets a user write between two
	// measurements. It bounds how far past the quota each node can take them.
	creditShare = 16
	// marginShare is how far past a quota running sessions may go, so that they can
	// still be steered: that takes their requests and receipts as well as commands.
	// By default it is two full logs, and no log grows past full.
	marginShare = 8
	// fullFor is how long a user who was found at the limit is refused unmeasured.
	fullFor = 200 * time.Millisecond
	// quotaRetry is how often a live host asks whether room has been made.
	quotaRetry = 5 * time.Second
)

// storageQuota bounds each user's bytes. Measuring visits all their sessions, so
// a measurement grants a credit, and writes only count that down.
type storageQuota struct {
	logs  store.Logs
	limit int64
	// credits holds a *credit for each user who has written through this node.
	credits sync.Map
}

type credit struct {
	// used is the last measurement.
	left, used atomic.Int64

	measuring sync.Mutex
	measured  time.Time
}

// A purpose says whether a write may use the margin.
type purpose bool

const (
	storing  purpose = false
	steering purpose = true
)

func purposeOf(lease store.Lease) purpose { return lease.Online > 0 }

func (q *storageQuota) isFull(c *credit, p purpose) bool {
	over := c.used.Load() - q.limit
	return over >= 0 && (p == storing || over >= q.limit/marginShare)
}

// spend counts a write, or refuses it if the user is at the limit.
func (q *storageQuota) spend(ctx context.Context, user string, size int, p purpose) error {
	held, ok := q.credits.Load(user)
	if !ok {
		held, _ = q.credits.LoadOrStore(user, &credit{})
	}
	c, _ := held.(*credit)
	if c.left.Load() <= 0 || q.isFull(c, p) {
		if err := q.renew(ctx, user, c, p); err != nil {
			return err
		}
	}
	c.left.Add(-int64(size))
	return nil
}

func (q *storageQuota) renew(ctx context.Context, user string, c *credit, p purpose) error {
	c.measuring.Lock()
	defer c.measuring.Unlock()
	if full := q.isFull(c, p); full && time.Since(c.measured) > fullFor || !full && c.left.Load() <= 0 {
		usage, err := q.logs.Usage(ctx, user)
		if err != nil {
			return err
		}
		c.measured = time.Now()
		c.used.Store(usage.Bytes)
		c.left.Store(q.limit / creditShare)
	}
	if !q.isFull(c, p) {
		return nil
	}
	return overQuota(fmt.Sprintf("the sessions of %s fill the %.6g MiB that this relay keeps for a user", user, float64(q.limit)/(1<<20)))
}

func overQuota(cause string) error {
	return relayv1.Refuse(relayv1.Refusal_REASON_QUOTA, "%s; make room with perch rm --relay-only, or ask the relay's operator for more", cause)
}

// whileLive makes a quota's refusal one to retry for a live host, so that it goes
// on by itself once there is room. An upload stops, since somebody waits for it.
func whileLive(lease store.Lease, err error) error {
	if refusal := relayv1.RefusalOf(err); lease.Online > 0 && refusal.GetReason() == relayv1.Refusal_REASON_QUOTA {
		refusal.Action, refusal.RetryAfterMs = relayv1.Refusal_ACTION_RETRY, uint32(quotaRetry.Milliseconds())
	}
	return err
}

// meteredStore counts appends against the quota.
type meteredStore struct {
	store.Store
	quota *storageQuota
}

func (m meteredStore) Append(ctx context.Context, lease store.Lease, a wire.Append) (store.Session, error) {
	size := len(a.Data)
	if a.Base != nil {
		size += proto.Size(a.Base)
	}
	if err := m.quota.spend(ctx, lease.Owner, size, purposeOf(lease)); err != nil {
		return store.Session{}, whileLive(lease, err)
	}
	return m.Store.Append(ctx, lease, a)
}

func (m meteredStore) Extend(ctx context.Context, lease store.Lease, b wire.Batch) (bool, error) {
	if err := m.quota.spend(ctx, lease.Owner, len(b.Data), purposeOf(lease)); err != nil {
		return false, whileLive(lease, err)
	}
	return m.Store.Extend(ctx, lease, b)
}

// checkRoom refuses a user one more session than they may have.
func (s *Service) checkRoom(ctx context.Context, user string) error {
	count, err := s.Store.Count(ctx, user)
	if err != nil || count < s.MaxSessions {
		return err
	}
	// That count may include sessions that have expired.
	usage, err := s.Store.Usage(ctx, user)
	if err == nil && usage.Sessions >= s.MaxSessions {
		return overQuota(fmt.Sprintf("%s has the %d sessions that this relay keeps for a user", user, s.MaxSessions))
	}
	return err
}

// reserve makes a session that no host has claimed count as the user's, before a
// link or a command is stored for it. It has no epoch until a host comes. It
// returns the session as it was found.
func (s *Service) reserve(ctx context.Context, user, id string) (store.Session, error) {
	session, err := s.Store.Session(ctx, id)
	if err != nil || session.Owner != "" {
		return session, err
	}
	if err = s.checkRoom(ctx, user); err == nil {
		_, err = s.Store.Claim(ctx, store.Lease{Session: id, Owner: user}, session)
	}
	return session, err
}

// isHosted tells a session that a host has claimed from one that is only reserved.
func isHosted(session store.Session) bool { return session.Epoch != store.Epoch{} }
