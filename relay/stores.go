package relay

import (
	"context"
	"errors"

	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/store/embedded"
	"github.com/perch/perch/relay/internal/store/redis"
)

func openStore(c Config) (store.Store, error) {
	retention := store.Retention{Bytes: c.RetentionBytes, Time: c.RetentionTime}
	if c.RedisURL != "" {
		return redis.Open(c.RedisURL, retention, c.Logger)
	}
	return embedded.Open(c.DataDir, retention, c.Logger)
}

// openInvites opens no more of a store than can be shared with a running node.
func openInvites(ctx context.Context, c Config) (invites store.Invites, done func() error, err error) {
	if c.RedisURL == "" {
		invites, err = embedded.OpenInvites(c.DataDir)
		return invites, func() error { return nil }, err
	}
	shared, err := openStore(c)
	if err != nil {
		return nil, nil, err
	}
	if err := shared.Check(ctx); err != nil {
		return nil, nil, errors.Join(err, shared.Close())
	}
	return shared, shared.Close, nil
}
