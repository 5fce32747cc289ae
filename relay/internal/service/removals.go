package service

import (
	"context"
	"slices"
	"time"

	"github.com/perch/perch/relay/internal/store"
)

// followRemovals finishes what an operator's command began. The command cannot
// do it, since a running node has the embedded store's databases locked. Every
// step can be repeated, so it does not matter if several nodes take part.
func (s *Service) followRemovals(ctx context.Context) {
	for tick := time.Tick(revocationPoll); ; {
		// On any failure the removal stays listed, for the next round.
		if removed, _ := store.Load[store.RemovedUsers](ctx, s.Store, store.Settings, store.Removals); removed != nil {
			for user, devices := range *removed {
				if err := s.purge(ctx, user, devices); err != nil && ctx.Err() == nil && s.mayComplain() {
					s.Log.Warn("cannot finish removing a user", "user", user, "error", err)
				}
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func (s *Service) purge(ctx context.Context, user string, devices []string) error {
	const by = "operator"
	if err := s.deny(ctx, devicesOf(user).unrecorded()); err != nil {
		return err
	}
	if err := s.revokeDevices(ctx, user, devices, by); err != nil {
		return err
	}
	if err := s.eachSession(ctx, user, func(session string) error { return s.deleteSession(ctx, session, user, by) }); err != nil {
		return err
	}
	s.Log.Info("user removed", "user", user)
	_, err := store.Update(ctx, s.Store, store.Settings, store.Removals, func(removed *store.RemovedUsers) (*store.RemovedUsers, error) {
		if removed != nil && slices.Equal((*removed)[user], devices) {
			if delete(*removed, user); len(*removed) == 0 {
				return nil, nil
			}
		}
		return removed, nil
	})
	return err
}

// eachSession visits the sessions of a user.
func (s *Service) eachSession(ctx context.Context, user string, visit func(id string) error) error {
	for after := (store.Place{}); ; {
		page, err := s.Store.List(ctx, user, after, defaultList)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, listed := range page {
			if err := visit(listed.Place.ID); err != nil {
				return err
			}
			after = listed.Place
		}
	}
}
