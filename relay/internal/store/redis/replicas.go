package redis

import (
	"context"
	"errors"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/perch/perch/relay/internal/store"
)

const (
	replicaWait = 500 * time.Millisecond
	// lagPause is how long a node stops waiting after no replica has answered, so
	// that revoking a thousand links does not wait a thousand times.
	lagPause = 10 * time.Second
	// offsetWait allows for a replica's report of its offset, which comes once a second.
	offsetWait = 1500 * time.Millisecond
)

// replicated runs a script on one key, and gives a replica time to get the write.
// It is for writes that no host can refill. A write stands without a replica too,
// since refusing it would leave a stolen device working.
func (s *Store) replicated(ctx context.Context, script *goredis.Script, key string, args ...any) *goredis.Cmd {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if master := s.masterToWaitOn(ctx, key); master != nil {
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

// masterToWaitOn returns a key's server, if it has a replica worth waiting for.
func (s *Store) masterToWaitOn(ctx context.Context, key string) *goredis.Client {
	master, _ := s.redis.(*goredis.Client)
	if shards, ok := s.redis.(*goredis.ClusterClient); ok {
		master, _ = shards.MasterForKey(ctx, key)
	}
	// A shard's own client does not pass the format's gate.
	if master == nil || s.format.refusal(ctx) != nil || time.Now().UnixMilli() < s.lagUntil.Load() {
		return nil
	}
	if r, err := replicationOf(ctx, master); err != nil || r.replicas == 0 {
		return nil
	}
	return master
}

// Confirm implements store.Accounts. It asks every shard, since a revocation
// changes keys in several.
func (s *Store) Confirm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if shards, ok := s.redis.(*goredis.ClusterClient); ok {
		return shards.ForEachMaster(ctx, awaitReplica)
	}
	master, _ := s.redis.(*goredis.Client)
	return awaitReplica(ctx, master)
}

func awaitReplica(ctx context.Context, master *goredis.Client) error {
	first, err := replicationOf(ctx, master)
	deadline := time.Now().Add(offsetWait)
	for r := first; err == nil && first.replicas > 0 && r.copied < first.written; r, err = replicationOf(ctx, master) {
		if time.Now().After(deadline) {
			return store.ErrUnconfirmed
		}
		time.Sleep(offsetWait / 30)
	}
	return err
}

// replication is a master's offset, and that of its most advanced replica.
type replication struct {
	written, copied int64
	replicas        int
}

// replicationOf finds no replicas on a server that will not say: ROLE is among the
// commands that Redis calls dangerous.
func replicationOf(ctx context.Context, master *goredis.Client) (r replication, _ error) {
	role, err := master.Do(ctx, "ROLE").Slice()
	switch {
	case goredis.HasErrorPrefix(err, "NOPERM"), goredis.HasErrorPrefix(err, "unknown command"):
		return r, nil
	case err != nil:
		return r, err
	case len(role) != 3 || text(role[0]) != "master":
		return r, errors.New("the Redis server is no longer a master")
	}
	replicas, _ := role[2].([]any)
	r.written, r.replicas = number(role[1]), len(replicas)
	for _, replica := range replicas {
		// Each is a host, a port and an offset.
		if fields, _ := replica.([]any); len(fields) == 3 {
			offset, _ := strconv.ParseInt(text(fields[2]), 10, 64)
			r.copied = max(r.copied, offset)
		}
	}
	return r, nil
}
