package service

import (
	"context"
	"errors"
	"slices"
	"time"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/store"
)

const (
	// revocationPoll is how often a node asks for revocations. It asks, rather
	// than being told, because a message can be lost.
	revocationPoll = 500 * time.Millisecond
	// revocationOverlap makes each poll repeat the last few seconds, which covers
	// a stream that was admitted just before its credential was revoked.
	revocationOverlap = 10 * time.Second
)

// A scope is a session's links or a user's devices.
//
// A token outlives its record when the store is wiped, and must still be
// revocable. With no record the relay cannot tell whose an id is, so it denies
// the id only within the caller's own scope.
type scope string

func linksOf(session string) scope { return scope("session:" + session) }
func devicesOf(user string) scope  { return scope("user:" + user) }

// one is remembered to deny an id in the scope.
func (s scope) one(id string) string { return id + "@" + string(s) }

// unrecorded is remembered to deny every id in the scope that has no record.
// Credentials made later have one, so no clocks are compared.
func (s scope) unrecorded() string { return s.one("*") }

// footing is a credential that a grant rests on.
type footing struct {
	scope scope
	id    string
}

func footingsOf(g auth.Grant) []footing {
	if g.IsLink() {
		return []footing{{linksOf(g.Session), g.Sender.GetId()}, {devicesOf(g.User), g.Maker}}
	}
	return []footing{{devicesOf(g.User), g.Sender.GetId()}}
}

// names returns what, if remembered, denies the credential outright.
func (f footing) names() []string { return []string{f.id, f.scope.one(f.id)} }

// isRevoked reports whether any of the credentials is revoked. When none is, it
// takes one call to the store.
func (s *Service) isRevoked(ctx context.Context, footings ...footing) (bool, error) {
	var all []string
	for _, f := range footings {
		all = append(append(all, f.names()...), f.scope.unrecorded())
	}
	if suspect, err := s.Store.Revoked(ctx, all...); !suspect {
		return false, err
	}
	for _, f := range footings {
		record, err := s.Store.Credential(ctx, f.id)
		if err != nil {
			return false, err
		}
		names := f.names()
		if record == nil {
			names = append(names, f.scope.unrecorded())
		}
		if revoked, err := s.Store.Revoked(ctx, names...); revoked || err != nil {
			return revoked, err
		}
	}
	return false, nil
}

func (s *Service) checkRevoked(ctx context.Context, grant auth.Grant) error {
	revoked, err := s.isRevoked(ctx, footingsOf(grant)...)
	if revoked {
		return revokedRefusal(grant)
	}
	return err
}

// checkReusable refuses to record a credential again after it was revoked.
func (s *Service) checkReusable(ctx context.Context, grant auth.Grant) error {
	revoked, err := s.Store.Revoked(ctx, footingsOf(grant)[0].names()...)
	if revoked {
		return revokedRefusal(grant)
	}
	return err
}

// revoke deletes a record and remembers its id for longer than any token for it
// can live, also one from a node with other settings. Streams close at each
// node's next poll.
func (s *Service) revoke(ctx context.Context, c *relayv1.Credential) error {
	defer s.revoked.Raise()
	return s.Store.Revoke(ctx, c, s.AccessTTL+24*time.Hour)
}

// confirmRevoked ends a call that has revoked, unless it has failed already. While a
// failover could undo the work, the caller is told to repeat it, perhaps on a new master.
func (s *Service) confirmRevoked(ctx context.Context, err error) error {
	if err != nil {
		return err
	}
	if err := s.Store.Confirm(ctx); !errors.Is(err, store.ErrUnconfirmed) {
		return err
	}
	return relayv1.Refuse(relayv1.Refusal_REASON_UNAVAILABLE,
		"no replica of the relay's store has confirmed it, so it holds only until a failover")
}

// deny is revoke for a name that has no record.
func (s *Service) deny(ctx context.Context, name string) error {
	return s.revoke(ctx, &relayv1.Credential{Sender: &relayv1.Sender{Id: name}})
}

// denyUnknown denies an id that a scope has no record of. Unless it was revoked
// before, the caller is told, since the id may be mistyped.
func (s *Service) denyUnknown(ctx context.Context, in scope, id, notFound string) error {
	if repeated, err := s.Store.Revoked(ctx, id); repeated || err != nil {
		return err
	}
	if err := s.deny(ctx, in.one(id)); err != nil {
		return err
	}
	return relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND, "%s", notFound)
}

func (s *Service) followRevocations(ctx context.Context) {
	asked := time.Now()
	for tick := time.Tick(revocationPoll); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-s.revoked:
		}
		// After a failure, the next poll reaches back over this one.
		if now := time.Now(); s.Streams() == 0 || s.cutRevoked(ctx, now.Sub(asked)+revocationOverlap) == nil {
			asked = now
		}
	}
}

// cutRevoked ends the streams that recent revocations deny.
func (s *Service) cutRevoked(ctx context.Context, within time.Duration) error {
	recent, err := s.Store.Revocations(ctx, within)
	if len(recent) == 0 {
		return err
	}
	slices.Sort(recent)
	isRecent := func(name string) bool {
		_, found := slices.BinarySearch(recent, name)
		return found
	}
	verdicts := map[footing]bool{}
	for _, open := range s.streams.all() {
		for _, f := range footingsOf(open.grant) {
			revoked, known := verdicts[f]
			if !known {
				if revoked = slices.ContainsFunc(f.names(), isRecent); !revoked && isRecent(f.scope.unrecorded()) {
					if revoked, err = s.isRevoked(ctx, f); err != nil {
						return err
					}
				}
				verdicts[f] = revoked
			}
			if revoked {
				open.end(revokedRefusal(open.grant))
			}
		}
	}
	return nil
}

func revokedRefusal(grant auth.Grant) error {
	if grant.IsLink() {
		return relayv1.Refuse(relayv1.Refusal_REASON_BAD_CREDENTIAL, "this link has been revoked; ask the session's owner for a new one")
	}
	return relayv1.Refuse(relayv1.Refusal_REASON_BAD_CREDENTIAL, "this device has been revoked; sign in again with perch login")
}
