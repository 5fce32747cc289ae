package redis

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/relay/internal/store"
)

// Usage implements store.Logs. It clears the index of sessions that have gone.
func (s *Store) Usage(ctx context.Context, user string) (store.Usage, error) {
	ids, err := s.redis.ZRange(ctx, s.indexKey(user), 0, -1).Result()
	if err != nil {
		return store.Usage{}, err
	}
	var sessions, bytes atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, id := range ids {
		group.Go(func() error {
			reply, err := s.run(ctx, s.lua.usage, id).Slice()
			if err != nil {
				return err
			}
			if text(reply[0]) != user {
				return s.redis.ZRem(ctx, s.indexKey(user), id).Err()
			}
			sessions.Add(1)
			bytes.Add(number(reply[1]))
			return nil
		})
	}
	err = group.Wait()
	return store.Usage{Sessions: int(sessions.Load()), Bytes: bytes.Load()}, err
}
