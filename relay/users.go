package relay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/perch/perch/relay/internal/store"
)

// User is one of a relay's users, as its operator sees them.
type User struct {
	Name    string
	Devices int
	// SignedIn is the last single sign-on, or zero for a user who has only had
	// invites.
	SignedIn time.Time
}

// Users lists a relay's users by name. Like Invite, it takes a node's settings
// and can be called while that node runs.
func Users(ctx context.Context, config Config) (users []User, err error) {
	err = withRecords(ctx, config, func(records store.Records, _ string) error {
		names, err := records.Names(ctx, store.Users)
		if err == nil && len(names) == 0 {
			// An empty list would hide that these are not the node's settings.
			_, err = awaitPublicURL(ctx, records)
		}
		slices.Sort(names)
		for i := 0; i < len(names) && err == nil; i++ {
			var user *store.User
			if user, err = store.Load[store.User](ctx, records, store.Users, names[i]); user != nil {
				users = append(users, User{Name: names[i], Devices: len(user.Devices), SignedIn: user.SignedIn})
			}
		}
		return err
	})
	return users, err
}

// RemoveUser removes a user and their invites. Their devices and links get no
// new token from then on. A running node, or the next to start, closes their
// streams and deletes their sessions.
func RemoveUser(ctx context.Context, config Config, name string) error {
	return withRecords(ctx, config, func(records store.Records, _ string) error {
		// A provider's spelling of an address is kept, so the name as typed comes first.
		name = tidy(name)
		if exact, err := records.Record(ctx, store.Users, name); err != nil {
			return err
		} else if len(exact) == 0 {
			name = userName(name)
		}
		found, err := removeInvites(ctx, records, name)
		if err != nil {
			return err
		}
		_, err = store.Update(ctx, records, store.Users, name, func(user *store.User) (*store.User, error) {
			if user == nil {
				return nil, nil
			}
			if found = true; user.Identity != "" {
				if err := store.Put[string](ctx, records, store.Identities, user.Identity, nil); err != nil {
					return nil, err
				}
			}
			return nil, noteRemoval(ctx, records, name, slices.Collect(maps.Keys(user.Devices)))
		})
		if err == nil && !found {
			err = fmt.Errorf("this relay has no user %q; perch relay users lists them", name)
		}
		return err
	})
}

func removeInvites(ctx context.Context, records store.Records, user string) (found bool, err error) {
	ids, err := records.Names(ctx, store.Invites)
	for i := 0; i < len(ids) && err == nil; i++ {
		_, err = store.Update(ctx, records, store.Invites, ids[i], func(invite *store.Invite) (*store.Invite, error) {
			if invite == nil || invite.User != user {
				return invite, nil
			}
			found = true
			return nil, nil
		})
	}
	return found, err
}

func noteRemoval(ctx context.Context, records store.Records, user string, devices []string) error {
	_, err := store.Update(ctx, records, store.Settings, store.Removals, func(removed *store.RemovedUsers) (*store.RemovedUsers, error) {
		if removed == nil {
			removed = &store.RemovedUsers{}
		}
		(*removed)[user] = append((*removed)[user], devices...)
		return removed, nil
	})
	return err
}
