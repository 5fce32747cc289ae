package relay

import (
	"context"
	"errors"

	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/store/embedded"
)

func (c Config) retention() store.Retention {
	return store.Retention{Bytes: c.RetentionBytes, Time: c.RetentionTime}
}

func openStore(c Config) (store.Store, error) {
	if c.RedisURL != "" {
		return nil, errors.New("this build has no Redis store")
	}
	return embedded.Open(c.DataDir, c.retention(), c.Logger)
}

func openInvites(_ context.Context, c Config) (invites store.Invites, done func(), err error) {
	if c.RedisURL != "" {
		return nil, nil, errors.New("this build has no Redis store")
	}
	invites, err = embedded.OpenInvites(c.DataDir)
	return invites, func() {}, err
}
