package service

import (
	"bytes"
	"context"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
)

const (
	// InviteTTL is how long an invite can be used.
	InviteTTL = 7 * 24 * time.Hour

	fingerprintSize = 16
)

// CheckUser refuses a user name that could not be shown or stored as it is.
func CheckUser(user string) error {
	if user == "" || !utf8.ValidString(user) || strings.ContainsFunc(user, unicode.IsControl) {
		return invalid("a user needs a name of printable text, such as alice")
	}
	return checkName(user)
}

func checkName(name string) error {
	if len(name) > limits.Name {
		return tooLarge("a name", len(name), limits.Name)
	}
	return nil
}

func checkSender(sender *relayv1.Sender) error {
	if !ids.IsCredential(sender.GetId()) {
		return invalid("the id of a device or link is 32 lower-case hex digits")
	}
	if role := sender.GetRole(); role < relayv1.Role_ROLE_VIEW || role > relayv1.Role_ROLE_OWNER {
		return invalid("a role is view, prompt, approve or owner")
	}
	return checkName(sender.GetName())
}

func checkDevice(device *relayv1.Sender, fingerprint []byte) error {
	if len(fingerprint) != fingerprintSize {
		return invalid("a key fingerprint is %d bytes", fingerprintSize)
	}
	return checkSender(device)
}

// Login implements relayv1.RelayServiceServer. Each step can be repeated by the
// same device, so a lost reply does not cost the invite.
func (s *Service) Login(ctx context.Context, request *relayv1.LoginRequest) (*relayv1.LoginResponse, error) {
	device := &relayv1.Sender{Id: request.GetDeviceId(), Role: relayv1.Role_ROLE_OWNER, Name: request.GetDeviceName()}
	if err := checkDevice(device, request.GetKeyFingerprint()); err != nil {
		return nil, err
	}
	unusable := relayv1.Refuse(relayv1.Refusal_REASON_BAD_CREDENTIAL,
		"this invite is unknown, already used or expired; ask the relay's operator for a new one (perch relay invite NAME)")
	id := ids.Credential(request.GetInvite())
	invite, err := s.Store.Invite(ctx, id)
	if err != nil {
		return nil, err
	}
	if invite.User == "" || invite.Device != "" && invite.Device != device.GetId() {
		return nil, unusable
	}
	fingerprint, err := s.Store.SwapFingerprint(ctx, invite.User, nil, request.GetKeyFingerprint())
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(fingerprint, request.GetKeyFingerprint()) {
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_PAIRING_NEEDED,
			"%s already has an account key on another device; pair with that device to get it", invite.User)
	}
	if invite, err = s.Store.SpendInvite(ctx, id, device.GetId()); err != nil {
		return nil, err
	}
	if invite.Device != device.GetId() {
		return nil, unusable
	}
	if err := s.register(ctx, &relayv1.Credential{Sender: device, User: invite.User}); err != nil {
		return nil, err
	}
	s.Log.Info("signed in", "user", invite.User, "device", device.GetId(), "name", device.GetName())
	return &relayv1.LoginResponse{User: invite.User}, nil
}

// Enroll signs a device in with no invite, and makes its key the user's. It is
// for the program that runs the relay.
func (s *Service) Enroll(ctx context.Context, user string, device *relayv1.Sender, fingerprint []byte) error {
	device = &relayv1.Sender{Id: device.GetId(), Role: relayv1.Role_ROLE_OWNER, Name: device.GetName()}
	if err := CheckUser(user); err != nil {
		return err
	}
	if err := checkDevice(device, fingerprint); err != nil {
		return err
	}
	for known := []byte(nil); !bytes.Equal(known, fingerprint); {
		var err error
		if known, err = s.Store.SwapFingerprint(ctx, user, known, fingerprint); err != nil {
			return err
		}
	}
	return s.register(ctx, &relayv1.Credential{Sender: device, User: user})
}

// register adds a device or link. A late repeat cannot bring back a revoked one,
// and knowing an id is not enough to take it over.
func (s *Service) register(ctx context.Context, c *relayv1.Credential) error {
	revoked, err := s.Store.Revoked(ctx, c.GetSender().GetId())
	if err != nil {
		return err
	}
	if revoked {
		return revokedRefusal(auth.Grant{Maker: c.GetDeviceId()})
	}
	c.CreatedUnix = time.Now().Unix()
	held, err := s.Store.AddCredential(ctx, c)
	if err != nil {
		return err
	}
	if held.GetUser() != c.GetUser() || held.GetSessionId() != c.GetSessionId() || held.GetSender().GetRole() != c.GetSender().GetRole() {
		return relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "another user's device, or another link, already has this secret; make a new one")
	}
	return nil
}

// IssueToken implements relayv1.RelayServiceServer.
func (s *Service) IssueToken(ctx context.Context, request *relayv1.IssueTokenRequest) (*relayv1.IssueTokenResponse, error) {
	grant, err := s.grantFor(ctx, ids.Credential(request.GetSecret()))
	if err != nil {
		return nil, err
	}
	switch session := request.GetSessionId(); {
	case session == "":
	case !ids.IsSession(session):
		return nil, badSessionID()
	case grant.IsLink():
		if session != grant.Session {
			return nil, relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "this link is for another session")
		}
	default:
		if err := s.checkOwner(ctx, grant.User, session, request.GetClaim()); err != nil {
			return nil, err
		}
		grant.Session = session
	}
	ttl := s.AccessTTL
	if grant.IsLink() {
		ttl = min(ttl, time.Until(time.Unix(grant.Sender.GetExpiresUnix(), 0)))
	}
	grant.Expires = time.Now().Add(ttl)
	token, err := s.Signer.Sign(grant)
	if err != nil {
		return nil, err
	}
	return &relayv1.IssueTokenResponse{Token: token, TtlMs: uint64(max(1, ttl.Milliseconds())), Sender: grant.Sender}, nil
}

// grantFor looks up a credential. A link is good only while its maker is.
func (s *Service) grantFor(ctx context.Context, id string) (auth.Grant, error) {
	c, err := s.Store.Credential(ctx, id)
	grant := auth.Grant{User: c.GetUser(), Sender: c.GetSender(), Maker: c.GetDeviceId(), Session: c.GetSessionId()}
	if grant.IsLink() {
		c, err = s.Store.Credential(ctx, grant.Maker)
	}
	if err != nil {
		return grant, err
	}
	if c == nil {
		return grant, relayv1.Refuse(relayv1.Refusal_REASON_BAD_CREDENTIAL,
			"the relay does not know this link or device: it has expired or been revoked; ask for a new link, or sign in again with perch login")
	}
	revoked, err := s.Store.Revoked(ctx, grant.Credentials()...)
	if revoked {
		return grant, revokedRefusal(grant)
	}
	return grant, err
}

func (s *Service) checkOwner(ctx context.Context, user, id string, claim []byte) error {
	if len(claim) > 0 && !ids.Proves(claim, id) {
		return relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "the session was made with another account key")
	}
	session, err := s.Store.Session(ctx, id)
	switch {
	case err != nil:
		return err
	case session.Owner == "" && len(claim) == 0:
		return relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND, "the relay has no session %s; perch ls shows those that it has", id)
	case session.Owner != "" && session.Owner != user:
		return notYours()
	}
	return nil
}
