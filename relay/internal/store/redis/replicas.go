package redis

import (
	"context"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const (
	replicaWait = 500 * time.Millisecond
	// lagPause is how long a node stops waiting after no replica has answered, so
	// that revoking a thousand links does not wait a thousand times.
	lagPause = 10 * time.Second
)

// replicated runs a script on one key, and gives a replica time to get the write.
// It is for writes that no host can refill. A write stands without a replica too,
// since refusing it would leave a stolen device working.
func (s *Store) replicated(ctx context.Context, script *goredis.Script, key string, args ...any) *goredis.Cmd {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if time.Now().UnixMilli() >= s.lagUntil.Load() {
		if master := s.masterWithReplicas(ctx, key); master != nil {
			// After an error, the plain call follows a slot that has moved, and names it.
			if write, _, err := s.writeAndWait(ctx, master, script, key, args...); err == nil {
				return write
			}
		}
	}
	return script.Run(ctx, s.redis, []string{key}, args...)
}

// Confirm implements store.Accounts. A replica that has a later write has them all.
func (s *Store) Confirm(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	key := s.prefix + "revoked"
	master := s.masterWithReplicas(ctx, key)
	if master == nil {
		return true, nil
	}
	_, confirmed, err := s.writeAndWait(ctx, master, s.lua.stir, key)
	return confirmed, err
}

func (s *Store) writeAndWait(ctx context.Context, master *goredis.Client, script *goredis.Script, key string, args ...any) (write *goredis.Cmd, confirmed bool, err error) {
	// WAIT covers only the writes of its own connection.
	pipe := master.Pipeline()
	write, wait := script.Eval(ctx, pipe, []string{key}, args...), pipe.Do(ctx, "WAIT", 1, replicaWait.Milliseconds())
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, false, err
	}
	if confirmed = number(wait.Val()) > 0; !confirmed {
		s.lagUntil.Store(time.Now().Add(lagPause).UnixMilli())
		s.log.Warn("no replica of Redis has confirmed a change to an account, so a failover now could undo it")
	}
	return write, confirmed, nil
}

// masterWithReplicas returns nil if a key's server has no replica to wait for, or
// will not say: ROLE is among the commands that Redis calls dangerous.
func (s *Store) masterWithReplicas(ctx context.Context, key string) *goredis.Client {
	master, _ := s.redis.(*goredis.Client)
	if shards, ok := s.redis.(*goredis.ClusterClient); ok {
		master, _ = shards.MasterForKey(ctx, key)
	}
	// A shard's own client does not pass the format's gate.
	if master == nil || s.format.refusal(ctx) != nil {
		return nil
	}
	// A master answers with its role, its offset and its replicas.
	if role, _ := master.Do(ctx, "ROLE").Slice(); len(role) == 3 {
		if replicas, _ := role[2].([]any); len(replicas) > 0 {
			return master
		}
	}
	return nil
}
