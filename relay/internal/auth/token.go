// Package auth makes and reads tokens, and says what each may do.
package auth

import (
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// The issuer is not a URL: a token belongs to a signing key, and works at any
// address that reaches a node with that key.
const (
	issuer   = "perch-relay"
	audience = "perch-access"
)

// Grant is what a token says. It is enough to serve a stream with no record in
// the store, so that running sessions heal after a wipe.
type Grant struct {
	User string
	// Sender is the device or link that the token was issued to.
	Sender *relayv1.Sender
	// Maker is the device that made a link, and is empty for a device.
	Maker string
	// Session is empty in a token for listing sessions.
	Session string
	Expires time.Time
}

// IsLink reports whether the token was issued to a link.
func (g Grant) IsLink() bool { return g.Maker != "" }

type claims struct {
	jwt.RegisteredClaims
	Credential  string       `json:"cred"`
	Name        string       `json:"name,omitempty"`
	Role        relayv1.Role `json:"role"`
	Session     string       `json:"session,omitempty"`
	Maker       string       `json:"link_by,omitempty"`
	LinkExpires int64        `json:"link_exp,omitempty"`
	// ExpiresMillis is exact where exp is rounded up, for tokens of a few seconds.
	ExpiresMillis int64 `json:"exp_ms"`
}

// Signer makes and reads tokens.
type Signer struct {
	key      []byte
	accepted jwt.VerificationKeySet
	parser   *jwt.Parser
}

// NewSigner returns a signer for HMAC-SHA-256 tokens. It also accepts tokens of
// the other keys, so that keys can rotate.
func NewSigner(key []byte, others ...[]byte) *Signer {
	s := &Signer{key: key, parser: newParser(audience)}
	for _, accepted := range append([][]byte{key}, others...) {
		s.accepted.Keys = append(s.accepted.Keys, accepted)
	}
	return s
}

func newParser(audience string) *jwt.Parser {
	return jwt.NewParser(
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}),
		jwt.WithIssuer(issuer), jwt.WithAudience(audience), jwt.WithExpirationRequired(), jwt.WithStrictDecoding(),
	)
}

// Sign returns the token for a grant.
func (s *Signer) Sign(g Grant) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		Issuer: issuer, Audience: jwt.ClaimStrings{audience}, Subject: g.User,
		ExpiresAt:  jwt.NewNumericDate(g.Expires.Add(time.Second)),
		Credential: g.Sender.GetId(), Name: g.Sender.GetName(), Role: g.Sender.GetRole(),
		Session: g.Session, Maker: g.Maker, LinkExpires: g.Sender.GetExpiresUnix(),
		ExpiresMillis: g.Expires.UnixMilli(),
	}).SignedString(s.key)
}

// Verify returns the grant in a token, or a refusal.
func (s *Signer) Verify(token string) (Grant, error) {
	if token == "" {
		return Grant{}, relayv1.Refuse(relayv1.Refusal_REASON_BAD_TOKEN, "this call needs a token; get one from IssueToken")
	}
	var c claims
	_, err := s.parser.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return s.accepted, nil })
	expires := time.UnixMilli(c.ExpiresMillis)
	if errors.Is(err, jwt.ErrTokenExpired) || err == nil && !time.Now().Before(expires) {
		return Grant{}, Expired()
	}
	if err != nil {
		return Grant{}, relayv1.Refuse(relayv1.Refusal_REASON_BAD_TOKEN, "this relay did not issue the token; get a new one")
	}
	return Grant{
		User: c.Subject, Maker: c.Maker, Session: c.Session, Expires: expires,
		Sender: &relayv1.Sender{Id: c.Credential, Role: c.Role, Name: c.Name, ExpiresUnix: c.LinkExpires},
	}, nil
}

// Expired is the refusal for a token that has run out.
func Expired() *relayv1.Refusal {
	return relayv1.Refuse(relayv1.Refusal_REASON_BAD_TOKEN, "the token has expired; get a new one")
}
