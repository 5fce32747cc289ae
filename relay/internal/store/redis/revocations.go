package redis

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// guardFor is how long a node stands ready to repeat a revocation. It outlasts
// a failover, and a token of the default life in case Redis evicts the key.
const guardFor = 20 * time.Minute

// recentRevocations holds the revocations that this node has made, by id. The
// service's rate limits bound it.
type recentRevocations struct {
	mu   sync.Mutex
	made map[string]revocation
}

type revocation struct {
	credential *relayv1.Credential
	remember   time.Duration
	at         time.Time
}

func (r *recentRevocations) add(made revocation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.made == nil {
		r.made = map[string]revocation{}
	}
	r.made[made.credential.GetSender().GetId()] = made
}

func (r *recentRevocations) current() map[string]revocation {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.made, func(_ string, made revocation) bool { return time.Since(made.at) > min(guardFor, made.remember) })
	return maps.Clone(r.made)
}

func wholeSeconds(d time.Duration) int64 { return int64(math.Ceil(d.Seconds())) }

// Revoke implements store.Accounts.
func (s *Store) Revoke(ctx context.Context, c *relayv1.Credential, remember time.Duration) error {
	err := s.revoke(ctx, c, remember)
	if err == nil {
		s.revoked.add(revocation{c, remember, time.Now()})
	}
	return err
}

// revoke denies first, and last hides the link from a second try.
func (s *Store) revoke(ctx context.Context, c *relayv1.Credential, remember time.Duration) error {
	id := c.GetSender().GetId()
	err := s.replicated(ctx, s.lua.revoke, s.prefix+"revoked", id, wholeSeconds(remember)).Err()
	if err == nil {
		err = s.replicated(ctx, s.lua.remove, s.prefix+"credential:"+id).Err()
	}
	if err == nil && c.GetSessionId() != "" {
		err = s.run(ctx, s.lua.link, c.GetSessionId(), id, "").Err()
	}
	return err
}

// restoreRevocations repeats those of this node's revocations that Redis has lost.
func (s *Store) restoreRevocations(ctx context.Context) error {
	recent := s.revoked.current()
	if len(recent) == 0 {
		return nil
	}
	ids := slices.Collect(maps.Keys(recent))
	// In a Cluster, a record's shard can go back alone. The record would then work
	// again once its revocation is no longer remembered.
	pipe := s.redis.Pipeline()
	denied, records := pipe.ZMScore(ctx, s.prefix+"revoked", ids...), make([]*goredis.IntCmd, len(ids))
	for i, id := range ids {
		records[i] = pipe.Exists(ctx, s.prefix+"credential:"+id)
	}
	ask, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := pipe.Exec(ask)
	for i, times := 0, denied.Val(); i < len(times) && err == nil; i++ {
		if lost := recent[ids[i]]; times[i] == 0 || records[i].Val() > 0 {
			s.log.Warn("Redis has lost a revocation, which is made again", "id", ids[i])
			err = s.revoke(ctx, lost.credential, lost.remember)
		}
	}
	return err
}

// Revoked implements store.Accounts.
func (s *Store) Revoked(ctx context.Context, ids ...string) (bool, error) {
	times, err := s.redis.ZMScore(ctx, s.prefix+"revoked", ids...).Result()
	return slices.ContainsFunc(times, func(at float64) bool { return at != 0 }), err
}

// Revocations implements store.Accounts.
func (s *Store) Revocations(ctx context.Context, within time.Duration) ([]string, error) {
	return s.lua.revocations.Run(ctx, s.redis, []string{s.prefix + "revoked"}, wholeSeconds(within)).StringSlice()
}
