// Package ids makes and checks the public identifiers that clients and relays
// share. Each is the hash of something secret, so it can be made offline and
// checked without being stored.
package ids

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"slices"
)

const (
	// SecretSize is the number of random bytes in a secret.
	SecretSize = 16
	// NonceSize is the number of random bytes that begin a session id.
	NonceSize = 8
	// SessionLength is the length of a session id as text.
	SessionLength = 32

	proofSize      = 12
	credentialSize = 16
)

var sessionText = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// Random returns n random bytes.
func Random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// NewSecret returns a secret for a device, a link or an invite.
func NewSecret() string { return base64.RawURLEncoding.EncodeToString(Random(SecretSize)) }

// Credential returns the id under which a relay knows a secret.
func Credential(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:credentialSize])
}

// IsCredential reports whether id has the form of a credential id.
func IsCredential(id string) bool {
	raw, err := hex.DecodeString(id)
	return err == nil && len(raw) == credentialSize && hex.EncodeToString(raw) == id
}

// Session returns the id of the session with this nonce and claim.
func Session(nonce, claim []byte) string {
	sum := sha256.Sum256(slices.Concat(nonce, claim))
	return sessionText.EncodeToString(slices.Concat(nonce, sum[:proofSize]))
}

// Nonce returns a session id's nonce, or nil if id is not a session id.
func Nonce(id string) []byte {
	raw, err := sessionText.DecodeString(id)
	if err != nil || len(id) != SessionLength || len(raw) != NonceSize+proofSize {
		return nil
	}
	return raw[:NonceSize]
}

// IsSession reports whether id has the form of a session id.
func IsSession(id string) bool { return Nonce(id) != nil }

// Proves reports whether claim is the one that the session id was made from.
func Proves(claim []byte, id string) bool {
	nonce := Nonce(id)
	return nonce != nil && Session(nonce, claim) == id
}
