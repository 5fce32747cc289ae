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
	if master := s.masterWithReplicas(ctx, key); master != nil {
		// WAIT covers only the writes of its own connection.
		pipe := master.Pipeline()
		write, wait := script.Eval(ctx, pipe, []string{key}, args...), pipe.Do(ctx, "WAIT", 1, replicaWait.Milliseconds())
		if _, err := pipe.Exec(ctx); err == nil {
			if number(wait.Val()) == 0 {
				s.lagUntil.Store(time.Now().Add(lagPause).UnixMilli())
				s.log.Warn("no replica of Redis has confirmed a change to an account, so a failover now could undo it")
			}
			return write
		}
		// The plain call follows a slot that has moved, and names any error.
	}
	return script.Run(ctx, s.redis, []string{key}, args...)
}

// masterWithReplicas returns nil if a key's server has no replica to wait for, or
// will not say: ROLE is among the commands that Redis calls dangerous.
func (s *Store) masterWithReplicas(ctx context.Context, key string) *goredis.Client {
	master, _ := s.redis.(*goredis.Client)
	if shards, ok := s.redis.(*goredis.ClusterClient); ok {
		master, _ = shards.MasterForKey(ctx, key)
	}
	// A shard's own client does not pass the format's gate.
	if master == nil || s.format.refusal(ctx) != nil || time.Now().UnixMilli() < s.lagUntil.Load() {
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
