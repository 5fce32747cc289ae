package relay

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/relay/internal/service"
	"github.com/perch/perch/relay/internal/store"
)

// Invite returns a link that signs one device in as user, and works for a week.
// It takes a node's settings, and can be called while that node runs. With no
// PublicURL it uses the one that a node last had.
func Invite(ctx context.Context, config Config, user string) (link string, err error) {
	config, public, err := config.resolve()
	if err != nil {
		return "", err
	}
	user = strings.TrimSpace(user)
	if err := service.CheckUser(user); err != nil {
		return "", err
	}
	invites, done, err := openInvites(ctx, config)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, done()) }()
	base := public.String()
	if base == "" {
		if base, err = awaitPublicURL(ctx, invites); err != nil {
			return "", err
		}
	}
	secret := ids.NewSecret()
	if err := invites.AddInvite(ctx, ids.Credential(secret), user, service.InviteTTL); err != nil {
		return "", fmt.Errorf("cannot store the invite: %w", err)
	}
	return base + "/login#" + secret, nil
}

// awaitPublicURL gives a node that is starting, or whose store has just been
// emptied, the time to say where it is.
func awaitPublicURL(ctx context.Context, invites store.Invites) (string, error) {
	for deadline := time.Now().Add(2 * checkEvery); time.Now().Before(deadline); {
		if url, err := invites.PublicURL(ctx); url != "" || err != nil {
			return url, err
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(checkEvery / 20):
		}
	}
	return "", errors.New("no relay has run on this store, so its address is unknown; check --data or --redis, start the relay, or give --public-url")
}
