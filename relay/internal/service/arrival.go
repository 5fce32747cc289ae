package service

import (
	"bytes"
	"cmp"
	"context"
	"time"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/store"
)

const maxDevices = 100

// arrival is a device that wants to join a user.
type arrival struct {
	invite      *store.Invite
	inviteID    string
	device      *relayv1.Sender
	fingerprint []byte
	resetKey    bool
	keysOnDisk  bool
}

// join returns the user with the device among theirs, or why it cannot be.
func (a arrival) join(user *store.User) (*store.User, error) {
	if user == nil {
		user = &store.User{Devices: map[string]store.Device{}}
	}
	switch _, makerLives := user.Devices[a.invite.Maker]; {
	case a.invite.Maker != "":
		if !makerLives || !bytes.Equal(a.invite.Fingerprint, user.Fingerprint) {
			return nil, unusableInvite()
		}
	case a.isStrangerTo(user):
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN,
			"this relay already has a user %[1]s, who has not signed on with this account of the identity provider; if that is you, "+
				"sign in on one of your devices first, or ask the operator for an invite; if not, ask the operator to remove %[1]s", a.invite.User)
	case len(a.fingerprint) == 0 && user.Fingerprint == nil:
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_PAIRING_NEEDED,
			"%s has no account key yet; sign in with perch login on a computer first, then run perch pair there", a.invite.User)
	case user.Fingerprint == nil || a.replacesKey(user):
		user.Fingerprint, user.Devices = a.fingerprint, keepOnly(user.Devices, a.device.GetId())
	case !bytes.Equal(a.fingerprint, user.Fingerprint):
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_PAIRING_NEEDED,
			"%s already has an account key on another device; run perch pair there, and use its link here", a.invite.User)
	}
	device, known := user.Devices[a.device.GetId()]
	if !known {
		if device.Created = time.Now(); len(user.Devices) >= maxDevices {
			return nil, relayv1.Refuse(relayv1.Refusal_REASON_QUOTA, "a user can have %d devices; revoke some with perch devices", maxDevices)
		}
	}
	device.Name, device.KeysOnDisk = a.device.GetName(), a.keysOnDisk
	if a.invite.Maker != "" {
		device.Pairing = a.inviteID
	}
	user.Devices[a.device.GetId()] = device
	user.Identity = cmp.Or(a.invite.Identity, user.Identity)
	// An operator's invite vouches for a user as a sign-on does. A pairing cannot.
	if a.invite.Identity != "" || a.invite.Maker == "" && !user.SignedIn.IsZero() {
		user.SignedIn = time.Now()
	}
	return user, nil
}

// isStrangerTo reports whether a sign-on has only the user's address, which may
// have passed to somebody else. The account key shows that it has not, so a user
// can move from invites to sign-on, or to another provider.
func (a arrival) isStrangerTo(user *store.User) bool {
	return a.invite.Identity != "" && a.invite.Identity != user.Identity && user.Fingerprint != nil && !bytes.Equal(a.fingerprint, user.Fingerprint)
}

func (a arrival) replacesKey(user *store.User) bool {
	return a.resetKey && a.invite.Maker == "" && len(a.fingerprint) > 0 && user != nil && !bytes.Equal(a.fingerprint, user.Fingerprint)
}

// checkArrival finds what would refuse a device, before its invite is spent.
func (s *Service) checkArrival(ctx context.Context, a arrival) error {
	if err := checkSender(a.device); err != nil {
		return err
	}
	if len(a.fingerprint) > 0 {
		if err := checkFingerprint(a.fingerprint); err != nil {
			return err
		}
	}
	user, err := s.user(ctx, a.invite.User)
	if err != nil {
		return err
	}
	if _, err := a.join(user); err != nil {
		return err
	}
	held, err := s.Store.Credential(ctx, a.device.GetId())
	if err != nil {
		return err
	}
	if held != nil && (held.GetUser() != a.invite.User || held.GetSessionId() != "") {
		return idTaken()
	}
	return s.checkReusable(ctx, auth.Grant{User: a.invite.User, Sender: a.device})
}

func (s *Service) welcome(ctx context.Context, a arrival) error {
	name := a.invite.User
	if err := s.register(ctx, &relayv1.Credential{Sender: a.device, User: name}); err != nil {
		return err
	}
	user, err := s.user(ctx, name)
	if err != nil {
		return err
	}
	if a.replacesKey(user) && !a.isStrangerTo(user) {
		if _, err := s.resetKey(ctx, name, a.device.GetId(), a.fingerprint); err != nil {
			return err
		}
	}
	if _, err = store.Update(ctx, s.Store, store.Users, name, a.join); err != nil || a.invite.Identity == "" {
		return err
	}
	return store.Put(ctx, s.Store, store.Identities, a.invite.Identity, &name)
}
