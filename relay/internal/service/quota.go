package service

import (
	"context"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/throttle"
)

// rates are a node's limits, in uses a second and a burst. A link's viewers
// never sign in, and share only the limit on tokens, which a hall full of them
// behind one address stays under.
type rates struct {
	signIns, tokens, commands, pairings, links, pushes *throttle.Throttle
}

func newRates() rates {
	return rates{
		signIns:  throttle.New("sign-ins from this address", 10, 600),
		tokens:   throttle.New("tokens asked for from this address", 2000, 50_000),
		commands: throttle.New("commands from this device or link", 1000, 10_000),
		pairings: throttle.New("pairing links", 0.2, 30),
		links:    throttle.New("new links", 10, 2000),
		pushes:   throttle.New("notifications", 1, 60),
	}
}

// checkSessionQuota refuses a user one more session than they may have.
func (s *Service) checkSessionQuota(ctx context.Context, user string) error {
	count, err := s.Store.Count(ctx, user)
	if err == nil && count >= s.MaxSessions {
		// That count may include sessions that have expired.
		count = 0
		err = s.eachSession(ctx, user, func(string) error { count++; return nil })
	}
	if err == nil && count >= s.MaxSessions {
		return relayv1.Refuse(relayv1.Refusal_REASON_QUOTA,
			"you have %d sessions on this relay, which is its limit; remove some with perch rm, then run perch sync", count)
	}
	return err
}
