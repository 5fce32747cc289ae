package redis

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/perch/perch/relay/internal/store"
)

// Record implements store.Records.
func (s *Store) Record(ctx context.Context, shelf store.Shelf, name string) ([]byte, error) {
	return s.get(ctx, string(shelf)+":"+name)
}

// Swap implements store.Records.
func (s *Store) Swap(ctx context.Context, shelf store.Shelf, name string, was, value []byte, ttl time.Duration) ([]byte, error) {
	held, err := s.replicated(ctx, s.lua.swap, s.prefix+string(shelf)+":"+name, was, value, ttl.Milliseconds()).Text()
	return []byte(held), err
}

// Names implements store.Records. It scans Redis, so it is for operators only.
func (s *Store) Names(ctx context.Context, shelf store.Shelf) ([]string, error) {
	prefix := s.prefix + string(shelf) + ":"
	var mu sync.Mutex
	names := map[string]bool{} // A scan may give a key twice.
	scan := func(ctx context.Context, server goredis.Cmdable) error {
		// A backslash quotes in a Redis pattern as it does in a regular expression.
		keys := server.Scan(ctx, 0, regexp.QuoteMeta(prefix)+"*", 1000).Iterator()
		for key := range keys.Vals(ctx) {
			mu.Lock()
			names[strings.TrimPrefix(key, prefix)] = true
			mu.Unlock()
		}
		return keys.Err()
	}
	var err error
	if shards, ok := s.redis.(*goredis.ClusterClient); ok {
		err = shards.ForEachMaster(ctx, func(ctx context.Context, master *goredis.Client) error { return scan(ctx, master) })
	} else {
		err = scan(ctx, s.redis)
	}
	return slices.Collect(maps.Keys(names)), err
}
