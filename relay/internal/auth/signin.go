package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"

	"github.com/golang-jwt/jwt/v5"
)

const signInAudience = "perch-sign-in"

// SignIn is a single sign-on in progress. It travels through the provider as
// the state parameter, so any node can finish it and none has to store it.
type SignIn struct {
	jwt.RegisteredClaims
	Device string `json:"device"`
	To     string `json:"to"`
}

// SignState returns the state parameter. The sign-in needs an id and an expiry.
func (s *Signer) SignState(in SignIn) (string, error) {
	in.Issuer, in.Audience = issuer, jwt.ClaimStrings{signInAudience}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, in).SignedString(s.key)
}

// VerifyState reads a state parameter. It takes only the current key, from which
// the verifier comes.
func (s *Signer) VerifyState(state string) (in SignIn, err error) {
	_, err = newParser(signInAudience).ParseWithClaims(state, &in, func(*jwt.Token) (any, error) { return s.key, nil })
	return in, err
}

// Verifier returns a sign-in's PKCE verifier, which only a node can compute.
func (s *Signer) Verifier(in SignIn) string {
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte("perch pkce " + in.ID))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
