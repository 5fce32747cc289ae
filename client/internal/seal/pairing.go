package seal

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"slices"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// A Pairing is the secret in a pairing link. The relay never learns it.
type Pairing string

// Invite returns what the new device signs in with.
func (p Pairing) Invite() string {
	return base64.RawURLEncoding.EncodeToString(p.derive("perch/v1 pairing invite", ids.SecretSize))
}

// ID returns the relay's name for the pairing.
func (p Pairing) ID() string { return ids.Credential(p.Invite()) }

// Seal seals account keys for their way across the relay.
func (p Pairing) Seal(accounts []Account) *relayv1.Sealed {
	var keyring []byte
	for _, account := range accounts {
		keyring = append(keyring, account[:]...)
	}
	return p.key().Seal(p.place(), keyring)
}

// Open returns the account keys that Seal was given.
func (p Pairing) Open(sealed *relayv1.Sealed) (accounts []Account, _ error) {
	keyring, err := p.key().Open(p.place(), sealed)
	if err != nil {
		return nil, err
	}
	if len(keyring) == 0 || len(keyring)%KeySize != 0 {
		return nil, ErrDamaged
	}
	for raw := range slices.Chunk(keyring, KeySize) {
		accounts = append(accounts, Account(raw))
	}
	return accounts, nil
}

func (p Pairing) place() Place { return Place{"pairing", 0, p.ID()} }

func (p Pairing) key() *Key {
	return NewKey("", [KeySize]byte(p.derive("perch/v1 pairing key", KeySize)))
}

func (p Pairing) derive(info string, size int) []byte {
	return must(hkdf.Key(sha256.New, []byte(p), nil, string(Fields(info)), size))
}
