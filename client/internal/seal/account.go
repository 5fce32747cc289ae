package seal

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strconv"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

const fingerprintSize = 16

// An Account is a user's account key, from which every other key derives.
type Account [KeySize]byte

// NewAccount returns a random account key.
func NewAccount() Account { return Account(ids.Random(KeySize)) }

// Fingerprint lets a relay tell account keys apart without holding them.
func (a Account) Fingerprint() []byte {
	key := a.derive(nil, "perch/v1 fingerprint")
	return key[:fingerprintSize]
}

// NewSession returns a new session id that this account can claim.
func (a Account) NewSession() string {
	nonce := ids.Random(ids.NonceSize)
	return ids.Session(nonce, a.claim(nonce))
}

// Claim returns the proof that a session is this account's, or nil if it is not.
func (a Account) Claim(session string) []byte {
	if claim := a.claim(ids.Nonce(session)); ids.Proves(claim, session) {
		return claim
	}
	return nil
}

// ReadKey returns the key of a session's events and drafts.
func (a Account) ReadKey(session string) *Key {
	return NewKey(session, a.derive([]byte(session), "perch/v1 read"))
}

// ControlKey returns the key of one sender's commands and of the replies to them.
func (a Account) ControlKey(session string, sender *relayv1.Sender) *Key {
	role, expires := strconv.Itoa(int(sender.GetRole())), strconv.FormatInt(sender.GetExpiresUnix(), 10)
	return NewKey(session, a.derive([]byte(session), "perch/v1 control", sender.GetId(), role, expires, sender.GetName()))
}

func (a Account) claim(nonce []byte) []byte {
	claim := a.derive(nonce, "perch/v1 claim")
	return claim[:]
}

func (a Account) derive(salt []byte, info ...string) [KeySize]byte {
	return [KeySize]byte(must(hkdf.Key(sha256.New, a[:], salt, string(Fields(info...)), KeySize)))
}

// MarshalText writes the key as base64.
func (a Account) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, a[:]), nil
}

// UnmarshalText reads what MarshalText wrote.
func (a *Account) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(raw) != KeySize {
		return errors.New("not an account key")
	}
	*a = Account(raw)
	return nil
}
