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

// withRecords opens no more of a store than can be shared with a running node.
// The public URL is the configured one, and may be empty.
func withRecords(ctx context.Context, c Config, use func(records store.Records, publicURL string) error) error {
	c, public, err := c.resolve()
	if err != nil {
		return err
	}
	if c.RedisURL == "" {
		if err := checkOwner(c.DataDir); err != nil {
			return err
		}
		records, err := embedded.OpenRecords(c.DataDir)
		if err != nil {
			return err
		}
		return use(records, public.String())
	}
	shared, err := openStore(c)
	if err != nil {
		return err
	}
	if err = shared.Check(ctx); err == nil {
		err = use(shared, public.String())
	}
	return errors.Join(err, shared.Close())
}
