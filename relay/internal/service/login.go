package service

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
)

const (
	// InviteTTL is how long an operator's invite can be used.
	InviteTTL = 7 * 24 * time.Hour
	// briefInviteTTL is the life of a pairing, of a single sign-on's invite, and of
	// any invite once it is spent, while its device may repeat the call.
	briefInviteTTL = 10 * time.Minute
)

// DescribeRelay implements relayv1.RelayServiceServer.
func (s *Service) DescribeRelay(ctx context.Context, _ *relayv1.DescribeRelayRequest) (*relayv1.DescribeRelayResponse, error) {
	if err := s.rates.tokens.AllowFrom(Address(ctx)); err != nil {
		return nil, err
	}
	key, err := s.Push.PublicKey(ctx)
	if err != nil {
		return nil, err
	}
	return &relayv1.DescribeRelayResponse{SingleSignOn: s.SignInEvery > 0, PushKey: key}, nil
}

// AllowSignIn counts a step of signing in against the caller's address.
func (s *Service) AllowSignIn(ctx context.Context) error {
	return s.rates.signIns.AllowFrom(Address(ctx))
}

// InviteSignedOn returns the invite that ends a single sign-on, and its user. An
// identity keeps its user when its address changes. A new one asks for the user
// that its address names, and Login decides.
func (s *Service) InviteSignedOn(ctx context.Context, identity, address, device string) (name, secret string, err error) {
	if name, err = s.userWith(ctx, identity); err != nil {
		return "", "", err
	}
	name, secret = cmp.Or(name, address), ids.NewSecret()
	if err := CheckUser(name); err != nil {
		return "", "", err
	}
	invite := &store.Invite{User: name, Device: device, Identity: identity, Expires: time.Now().Add(briefInviteTTL)}
	return name, secret, store.Put(ctx, s.Store, store.Invites, ids.Credential(secret), invite)
}

// userWith returns the name of the user who has an identity, or nothing.
func (s *Service) userWith(ctx context.Context, identity string) (string, error) {
	name, err := store.Load[string](ctx, s.Store, store.Identities, identity)
	if name == nil {
		return "", err
	}
	user, err := s.user(ctx, *name)
	if user == nil || user.Identity != identity {
		return "", err
	}
	return *name, nil
}

func unusableInvite() error {
	return relayv1.Refuse(relayv1.Refusal_REASON_BAD_CREDENTIAL,
		"this invite or pairing link is unknown, already used or expired; get a new one, from perch pair or from the relay's operator")
}

// Login implements relayv1.RelayServiceServer. Each step can be repeated by the
// same device, so a lost reply does not cost the invite.
func (s *Service) Login(ctx context.Context, request *relayv1.LoginRequest) (*relayv1.LoginResponse, error) {
	if err := s.AllowSignIn(ctx); err != nil {
		return nil, err
	}
	id := ids.Credential(request.GetInvite())
	a := arrival{
		inviteID:    id,
		device:      &relayv1.Sender{Id: request.GetDeviceId(), Role: relayv1.Role_ROLE_OWNER, Name: request.GetDeviceName()},
		fingerprint: request.GetKeyFingerprint(), resetKey: request.GetResetKey(), keysOnDisk: request.GetKeysOnDisk(),
	}
	spend := func(invite *store.Invite) (*store.Invite, error) {
		if invite == nil || invite.Device != "" && invite.Device != a.device.GetId() || invite.Maker != "" && len(invite.Keyring) == 0 {
			return nil, unusableInvite()
		}
		if invite.Maker == "" {
			// A repeat cannot bring another key, and so reset the user's.
			if invite.Fingerprint != nil && !bytes.Equal(invite.Fingerprint, a.fingerprint) {
				return nil, unusableInvite()
			}
			invite.Fingerprint = a.fingerprint
		}
		if invite.Device = a.device.GetId(); time.Until(invite.Expires) > briefInviteTTL {
			invite.Expires = time.Now().Add(briefInviteTTL)
		}
		return invite, nil
	}
	invite, err := store.Load[store.Invite](ctx, s.Store, store.Invites, id)
	if err != nil {
		return nil, err
	}
	if a.invite, err = spend(invite); err != nil {
		s.Log.Info("sign-in refused", "address", Address(ctx), "cause", "an unusable invite")
		return nil, err
	}
	if err := s.checkArrival(ctx, a); err != nil {
		return nil, err
	}
	if _, err := store.Update(ctx, s.Store, store.Invites, id, spend); err != nil {
		return nil, err
	}
	if err := s.welcome(ctx, a); err != nil {
		return nil, err
	}

	response, by := &relayv1.LoginResponse{User: invite.User}, "invite"
	if invite.Maker != "" {
		response.Keyring, by = &relayv1.Sealed{}, "pairing"
		err = proto.Unmarshal(invite.Keyring, response.Keyring)
	} else if invite.Identity != "" {
		by = "single sign-on"
	}
	s.Log.Info("signed in", "user", invite.User, "device", a.device.GetId(), "name", a.device.GetName(), "by", by, "address", Address(ctx))
	return response, err
}

// Enroll signs a device in with no invite, and makes its key the user's. It is
// for the program that runs the relay.
func (s *Service) Enroll(ctx context.Context, user string, device *relayv1.Sender, fingerprint []byte) error {
	a := arrival{
		invite: &store.Invite{User: user}, fingerprint: fingerprint, resetKey: true,
		device: &relayv1.Sender{Id: device.GetId(), Role: relayv1.Role_ROLE_OWNER, Name: device.GetName()},
	}
	if err := CheckUser(user); err != nil {
		return err
	}
	if err := s.checkArrival(ctx, a); err != nil {
		return err
	}
	return s.welcome(ctx, a)
}
