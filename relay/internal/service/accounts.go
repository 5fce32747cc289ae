package service

import (
	"cmp"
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

const fingerprintSize = 16

// CheckUser refuses a user name that could not be shown or stored as it is.
func CheckUser(user string) error {
	if user == "" || !utf8.ValidString(user) || strings.ContainsFunc(user, unicode.IsControl) {
		return invalid("a user needs a name of printable text, such as alice")
	}
	return checkName(user)
}

func checkName(name string) error {
	if len(name) > limits.Name {
		return relayv1.TooLarge("a name", len(name), limits.Name)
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

func checkFingerprint(fingerprint []byte) error {
	if len(fingerprint) != fingerprintSize {
		return invalid("a key fingerprint is %d bytes", fingerprintSize)
	}
	return nil
}

func idTaken() error {
	return relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "another user's device, or another link, already has this secret; make a new one")
}

func unknownCredential() error {
	return relayv1.Refuse(relayv1.Refusal_REASON_BAD_CREDENTIAL,
		"the relay does not know this link or device: it has expired or been revoked; ask for a new link, or sign in again with perch login")
}

// register adds a device or link. A late repeat cannot bring back a revoked one,
// and knowing an id is not enough to take it over.
func (s *Service) register(ctx context.Context, c *relayv1.Credential) error {
	if err := s.checkReusable(ctx, grantOf(c)); err != nil {
		return err
	}
	c.CreatedUnix = time.Now().Unix()
	held, err := s.Store.AddCredential(ctx, c)
	if err != nil {
		return err
	}
	if held.GetUser() != c.GetUser() || held.GetSessionId() != c.GetSessionId() || held.GetSender().GetRole() != c.GetSender().GetRole() {
		return idTaken()
	}
	return nil
}

// IssueToken implements relayv1.RelayServiceServer.
func (s *Service) IssueToken(ctx context.Context, request *relayv1.IssueTokenRequest) (*relayv1.IssueTokenResponse, error) {
	if err := s.rates.tokens.AllowFrom(Address(ctx)); err != nil {
		return nil, err
	}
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
	ttl := time.Until(grant.Expires)
	token, err := s.Signer.Sign(grant)
	if err != nil {
		return nil, err
	}
	return &relayv1.IssueTokenResponse{Token: token, TtlMs: uint64(max(1, ttl.Milliseconds())), Sender: grant.Sender}, nil
}

func grantOf(c *relayv1.Credential) auth.Grant {
	return auth.Grant{User: c.GetUser(), Sender: c.GetSender(), Maker: c.GetDeviceId(), Session: c.GetSessionId()}
}

// grantFor looks up a credential. A link is good only while its maker is, and
// no token outlasts its link or its user's sign-on.
func (s *Service) grantFor(ctx context.Context, id string) (auth.Grant, error) {
	c, err := s.Store.Credential(ctx, id)
	if c == nil || err != nil {
		return auth.Grant{}, cmp.Or(err, unknownCredential())
	}
	grant := grantOf(c)
	user, err := s.user(ctx, grant.User)
	if err != nil || !hasDevice(user, cmp.Or(grant.Maker, id)) {
		return grant, cmp.Or(err, unknownCredential())
	}
	if err := s.checkRevoked(ctx, grant); err != nil {
		return grant, err
	}
	if pairing := user.Devices[id].Pairing; pairing != "" {
		if err := s.closePairing(ctx, grant.User, id, pairing); err != nil {
			return grant, err
		}
	}
	ttl := s.AccessTTL
	if deadline := s.signInBy(user); !deadline.IsZero() {
		if ttl = min(ttl, time.Until(deadline)); ttl <= 0 {
			return grant, signInNeeded(grant)
		}
	}
	if grant.IsLink() {
		ttl = min(ttl, time.Until(time.Unix(grant.Sender.GetExpiresUnix(), 0)))
	}
	grant.Expires = time.Now().Add(ttl)
	return grant, nil
}

func signInNeeded(grant auth.Grant) error {
	if grant.IsLink() {
		return relayv1.Refuse(relayv1.Refusal_REASON_SIGN_IN_NEEDED, "this link is paused until the session's owner signs in to the relay again")
	}
	return relayv1.Refuse(relayv1.Refusal_REASON_SIGN_IN_NEEDED, "it is time to sign in to this relay again; run perch login with its URL")
}

func (s *Service) checkOwner(ctx context.Context, user, id string, claim []byte) error {
	if len(claim) > 0 && !ids.Proves(claim, id) {
		return relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "the session was made with another account key")
	}
	session, err := s.Store.Session(ctx, id)
	switch {
	case err != nil:
		return err
	case !isHosted(session) && len(claim) == 0:
		return relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND, "the relay has no session %s; perch ls shows those that it has", id)
	case session.Owner != "" && session.Owner != user:
		return notYours()
	}
	return nil
}
