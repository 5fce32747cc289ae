package embedded

import (
	"context"
	"errors"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	credentialsBucket = "credentials" // Credentials by id.
	linksBucket       = "links"       // A bucket of link ids for each session.
	revokedBucket     = "revoked"     // By id: when it was revoked, then when to forget it.
)

// credential returns nil for a record that is missing or has expired.
func credential(tx *bolt.Tx, id string) (*relayv1.Credential, error) {
	stored := get(bucket(tx, credentialsBucket), id)
	if stored == nil {
		return nil, nil
	}
	c := &relayv1.Credential{}
	if err := proto.Unmarshal(stored, c); err != nil {
		return nil, err
	}
	if expires := c.GetSender().GetExpiresUnix(); expires != 0 && expires <= time.Now().Unix() {
		return nil, nil
	}
	return c, nil
}

// AddCredential implements store.Accounts.
func (s *Store) AddCredential(_ context.Context, c *relayv1.Credential) (held *relayv1.Credential, err error) {
	id := c.GetSender().GetId()
	err = s.accounts.write(func(tx *bolt.Tx) (err error) {
		if held, err = credential(tx, id); held != nil || err != nil {
			return err
		}
		held = c
		if c.GetSessionId() != "" {
			links, err := makeBucket(tx, linksBucket, c.GetSessionId())
			if err != nil {
				return err
			}
			if err := links.Put([]byte(id), nil); err != nil {
				return err
			}
		}
		return bucket(tx, credentialsBucket).Put([]byte(id), wire.Marshal(c))
	})
	return held, err
}

// Credential implements store.Accounts.
func (s *Store) Credential(_ context.Context, id string) (c *relayv1.Credential, err error) {
	err = s.accounts.View(func(tx *bolt.Tx) (err error) {
		c, err = credential(tx, id)
		return err
	})
	return c, err
}

// Links implements store.Accounts.
func (s *Store) Links(_ context.Context, session string) (links []*relayv1.Credential, err error) {
	err = s.accounts.View(func(tx *bolt.Tx) error {
		for id := range each(bucket(tx, linksBucket, session)) {
			link, err := credential(tx, string(id))
			if err != nil {
				return err
			}
			if link.GetSessionId() == session {
				links = append(links, link)
			}
		}
		return nil
	})
	return links, err
}

// Revoke implements store.Accounts. The sweep tidies the session's link ids.
func (s *Store) Revoke(_ context.Context, c *relayv1.Credential, remember time.Duration) error {
	id, now := []byte(c.GetSender().GetId()), time.Now()
	times := slices.Concat(numberKey(uint64(now.UnixMicro())), numberKey(uint64(now.Add(remember).UnixMicro())))
	return s.accounts.write(func(tx *bolt.Tx) error {
		return errors.Join(bucket(tx, revokedBucket).Put(id, times), bucket(tx, credentialsBucket).Delete(id))
	})
}

// Confirm implements store.Accounts.
func (*Store) Confirm(context.Context) error { return nil }

// Revoked implements store.Accounts.
func (s *Store) Revoked(_ context.Context, ids ...string) (revoked bool, err error) {
	err = s.accounts.View(func(tx *bolt.Tx) error {
		revoked = slices.ContainsFunc(ids, func(id string) bool { return get(bucket(tx, revokedBucket), id) != nil })
		return nil
	})
	return revoked, err
}

// Revocations implements store.Accounts.
func (s *Store) Revocations(_ context.Context, within time.Duration) (ids []string, err error) {
	err = s.accounts.View(func(tx *bolt.Tx) error {
		for id, times := range each(bucket(tx, revokedBucket)) {
			if sinceMicros(keyNumber(times)) <= within {
				ids = append(ids, string(id))
			}
		}
		return nil
	})
	return ids, err
}
