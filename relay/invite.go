package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/relay/internal/service"
	"github.com/perch/perch/relay/internal/store"
)

// Invite returns a link that signs one device in as user, and works for a week.
// It takes a node's settings, and can be called while that node runs. With no
// PublicURL it uses the one that a node last had.
func Invite(ctx context.Context, config Config, user string) (link string, err error) {
	user = userName(user)
	if err := service.CheckUser(user); err != nil {
		return "", err
	}
	err = withRecords(ctx, config, func(records store.Records, base string) (err error) {
		if base == "" {
			if base, err = awaitPublicURL(ctx, records); err != nil {
				return err
			}
		}
		secret, invite := ids.NewSecret(), &store.Invite{User: user, Expires: time.Now().Add(service.InviteTTL)}
		if err := store.Put(ctx, records, store.Invites, ids.Credential(secret), invite); err != nil {
			return fmt.Errorf("cannot store the invite: %w", err)
		}
		link = base + "/login#" + secret
		return nil
	})
	return link, err
}

// awaitPublicURL gives a node that is starting, or whose store has just been
// emptied, the time to say where it is.
func awaitPublicURL(ctx context.Context, records store.Records) (string, error) {
	for deadline := time.Now().Add(2 * checkEvery); time.Now().Before(deadline); {
		url, err := store.Load[string](ctx, records, store.Settings, store.PublicURL)
		if err != nil {
			return "", err
		}
		if url != nil {
			return *url, nil
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(checkEvery / 20):
		}
	}
	return "", errors.New("no relay has run on this store; check --data or --redis, start the relay, or give invite a --public-url")
}
