package service

import (
	"bytes"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	// InviteTTL is how long an operator's invite can be used.
	InviteTTL = 7 * 24 * time.Hour
	// briefInviteTTL is the life of a pairing, of a single sign-on's invite, and of
	// any invite once it is spent, while its device may repeat the call.
	briefInviteTTL = 10 * time.Minute

	maxDevices = 100
	maxKeyring = 16 << 10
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

// InviteSignedOn returns the invite that ends a single sign-on.
func (s *Service) InviteSignedOn(ctx context.Context, user, device string) (secret string, err error) {
	if err := CheckUser(user); err != nil {
		return "", err
	}
	secret = ids.NewSecret()
	invite := &store.Invite{User: user, Device: device, SingleSignOn: true, Expires: time.Now().Add(briefInviteTTL)}
	return secret, store.Put(ctx, s.Store, store.Invites, ids.Credential(secret), invite)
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
	a := arrival{
		device:      &relayv1.Sender{Id: request.GetDeviceId(), Role: relayv1.Role_ROLE_OWNER, Name: request.GetDeviceName()},
		fingerprint: request.GetKeyFingerprint(), resetKey: request.GetResetKey(),
	}
	id := ids.Credential(request.GetInvite())
	a.inviteID = id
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
	} else if invite.SingleSignOn {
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

// arrival is a device that wants to join a user.
type arrival struct {
	invite      *store.Invite
	inviteID    string
	device      *relayv1.Sender
	fingerprint []byte
	resetKey    bool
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
	device.Name = a.device.GetName()
	if a.invite.Maker != "" {
		device.Pairing = a.inviteID
	}
	user.Devices[a.device.GetId()] = device
	// An operator's invite vouches for a user as a sign-on does. A pairing cannot.
	if a.invite.SingleSignOn || a.invite.Maker == "" && !user.SignedIn.IsZero() {
		user.SignedIn = time.Now()
	}
	return user, nil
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
	if a.replacesKey(user) {
		if _, err := s.resetKey(ctx, name, a.device.GetId(), a.fingerprint); err != nil {
			return err
		}
	}
	_, err = store.Update(ctx, s.Store, store.Users, name, a.join)
	return err
}

// closePairing takes the keyring out of the pairing that a device came by. Login
// knows a repeat only by the device's id, and once the device has a token, that id
// is on its prompts for every viewer to read.
func (s *Service) closePairing(ctx context.Context, name, id, pairing string) error {
	_, err := store.Update(ctx, s.Store, store.Invites, pairing, func(invite *store.Invite) (*store.Invite, error) {
		if invite != nil && invite.Device == id {
			invite.Keyring = nil
		}
		return invite, nil
	})
	if err != nil {
		return err
	}
	_, err = store.Update(ctx, s.Store, store.Users, name, func(user *store.User) (*store.User, error) {
		if hasDevice(user, id) {
			device := user.Devices[id]
			device.Pairing = ""
			user.Devices[id] = device
		}
		return user, nil
	})
	return err
}

// CreatePairing implements relayv1.RelayServiceServer.
func (s *Service) CreatePairing(ctx context.Context, request *relayv1.CreatePairingRequest) (*relayv1.CreatePairingResponse, error) {
	grant, user, err := s.admitToAccount(ctx)
	if err != nil {
		return nil, err
	}
	keyring := wire.Marshal(request.GetKeyring())
	if !ids.IsCredential(request.GetPairingId()) || len(request.GetKeyring().GetPayload()) == 0 {
		return nil, invalid("a pairing needs an id of 32 lower-case hex digits and a sealed keyring")
	}
	if len(keyring) > maxKeyring {
		return nil, tooLarge("a keyring", len(keyring), maxKeyring)
	}
	if err := s.rates.pairings.Allow(grant.User); err != nil {
		return nil, err
	}
	pairing, err := store.Update(ctx, s.Store, store.Invites, request.GetPairingId(), func(held *store.Invite) (*store.Invite, error) {
		if held == nil {
			return &store.Invite{
				User: grant.User, Expires: time.Now().Add(briefInviteTTL),
				Maker: grant.Sender.GetId(), Fingerprint: user.Fingerprint, Keyring: keyring,
			}, nil
		}
		if held.Maker != grant.Sender.GetId() {
			return nil, idTaken()
		}
		return held, nil
	})
	if err != nil {
		return nil, err
	}
	s.Log.Info("pairing offered", "user", grant.User, "device", grant.Sender.GetId())
	return &relayv1.CreatePairingResponse{TtlMs: uint64(max(1, time.Until(pairing.Expires).Milliseconds()))}, nil
}

// GetPairing implements relayv1.RelayServiceServer.
func (s *Service) GetPairing(ctx context.Context, request *relayv1.GetPairingRequest) (*relayv1.GetPairingResponse, error) {
	grant, user, err := s.admitToAccount(ctx)
	if err != nil {
		return nil, err
	}
	pairing, err := store.Load[store.Invite](ctx, s.Store, store.Invites, request.GetPairingId())
	if err != nil {
		return nil, err
	}
	if pairing == nil || pairing.Maker == "" || pairing.User != grant.User {
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND, "the pairing link has expired; make a new one with perch pair")
	}
	response := &relayv1.GetPairingResponse{}
	if device, joined := user.Devices[pairing.Device]; joined {
		response.Device = describeDevice(pairing.Device, device)
	}
	return response, nil
}
