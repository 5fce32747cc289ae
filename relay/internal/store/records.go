package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Shelf is a kind of record. Its value is part of the stored format.
type Shelf string

// The shelves.
const (
	Users    Shelf = "user"
	Invites  Shelf = "invite"
	Settings Shelf = "setting"
	// Identities holds a user's name under their User.Identity. It is only an
	// index: an entry counts while its user still has that identity.
	Identities Shelf = "signon"
)

// The names on the Settings shelf.
const (
	// PublicURL is a string: where a node was last to be reached.
	PublicURL = "url"
	// PushKey is the relay's VAPID key pair.
	PushKey = "push"
	// Removals is a RemovedUsers.
	Removals = "removals"
)

// Records is the part of a store that an operator's command can open beside a
// running node: small values that change seldom.
type Records interface {
	// Record returns a value, or nothing.
	Record(ctx context.Context, shelf Shelf, name string) ([]byte, error)
	// Swap replaces a value if it is was, and returns the value as it then is. An
	// empty value is no record, and a ttl of zero is for ever.
	Swap(ctx context.Context, shelf Shelf, name string, was, value []byte, ttl time.Duration) ([]byte, error)
	// Names lists a shelf, in any order.
	Names(ctx context.Context, shelf Shelf) ([]string, error)
}

// User is a record on the Users shelf. A device works only while it is here.
type User struct {
	Fingerprint []byte `json:"fingerprint"`
	// Identity is who the user is to an identity provider: its issuer, a space and
	// their subject there. It is empty for a user who has only had invites.
	Identity string `json:"identity,omitempty"`
	// SignedIn is the last single sign-on, or zero for a user who has only had
	// invites.
	SignedIn time.Time         `json:"signed_in,omitzero"`
	Devices  map[string]Device `json:"devices"`
}

// Device is one of a user's devices.
type Device struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	Push    *Push     `json:"push,omitempty"`
	// KeysOnDisk is the device's own word, from its login.
	KeysOnDisk bool `json:"keys_on_disk,omitempty"`
	// Pairing names the invite that the device paired by, until its first token.
	Pairing string `json:"pairing,omitempty"`
}

// Push is a device's Web Push subscription.
type Push struct {
	Endpoint string `json:"endpoint"`
	P256dh   []byte `json:"p256dh"`
	Auth     []byte `json:"auth"`
	// Dead is set once the push service has said that the endpoint is gone.
	Dead bool `json:"dead,omitempty"`
}

// Invite is a record on the Invites shelf, named by the id of its secret. It
// lets one device sign in as a user.
type Invite struct {
	User    string    `json:"user"`
	Expires time.Time `json:"expires"`
	// Device is the only device that may use the invite: the one that spent it,
	// or that began the single sign-on that it came from.
	Device string `json:"device,omitempty"`
	// Identity is set by a single sign-on: see User.Identity.
	Identity string `json:"identity,omitempty"`

	// Fingerprint is of the account key that a pairing carries, or that any other
	// invite was spent with.
	Fingerprint []byte `json:"fingerprint,omitempty"`

	// A pairing names the device that made it, and holds an encoded relayv1.Sealed.
	Maker   string `json:"maker,omitempty"`
	Keyring []byte `json:"keyring,omitempty"`
}

// RemovedUsers holds the device ids of users whom an operator has removed, until
// a node has closed their streams and deleted their sessions.
type RemovedUsers map[string][]string

// Load returns a record, or nil.
func Load[T any](ctx context.Context, records Records, shelf Shelf, name string) (*T, error) {
	stored, err := records.Record(ctx, shelf, name)
	if err != nil {
		return nil, err
	}
	return decode[T](shelf, stored)
}

func decode[T any](shelf Shelf, stored []byte) (*T, error) {
	if len(stored) == 0 {
		return nil, nil
	}
	record := new(T)
	if err := json.Unmarshal(stored, record); err != nil {
		return nil, fmt.Errorf("a stored %s is damaged: %w", shelf, err)
	}
	return record, nil
}

// Update replaces a record with what change makes of it; nil is no record. It
// calls change again if the record changed meanwhile, perhaps by this same call
// with its reply lost. An Invite goes when it expires.
func Update[T any](ctx context.Context, records Records, shelf Shelf, name string, change func(*T) (*T, error)) (*T, error) {
	stored, err := records.Record(ctx, shelf, name)
	for err == nil {
		var record *T
		if record, err = decode[T](shelf, stored); err != nil {
			break
		}
		if record, err = change(record); err != nil {
			break
		}
		var value []byte
		var ttl time.Duration
		if record != nil {
			if value, err = json.Marshal(record); err != nil {
				break
			}
			if invite, ok := any(record).(*Invite); ok {
				ttl = max(time.Millisecond, time.Until(invite.Expires))
			}
		}
		if !bytes.Equal(stored, value) {
			stored, err = records.Swap(ctx, shelf, name, stored, value, ttl)
		}
		if err == nil && bytes.Equal(stored, value) {
			return record, nil
		}
	}
	return nil, err
}

// Put sets a record, or with nil removes it.
func Put[T any](ctx context.Context, records Records, shelf Shelf, name string, record *T) error {
	_, err := Update(ctx, records, shelf, name, func(*T) (*T, error) { return record, nil })
	return err
}
