package client

import (
	"context"
	"time"

	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// A Pairing is a link that signs one more device in, and gives it the account keys.
type Pairing struct {
	URL     string
	Expires time.Time

	client *Client
	id     string
}

// Pair makes a pairing link. It works once.
func (c *Client) Pair(ctx context.Context) (*Pairing, error) {
	device, err := c.home.Device()
	if err != nil {
		return nil, err
	}
	keys, err := c.home.Keys()
	if err != nil {
		return nil, err
	}
	secret := seal.Pairing(ids.NewSecret())
	request := &relayv1.CreatePairingRequest{PairingId: secret.ID(), Keyring: secret.Seal(keys)}
	created, err := callAsUser(ctx, c, relayv1.RelayServiceClient.CreatePairing, request)
	if err != nil {
		return nil, err
	}
	expires := time.Now().Add(time.Duration(created.GetTtlMs()) * time.Millisecond)
	return &Pairing{URL: link.Pairing(device.Relay, string(secret)), Expires: expires, client: c, id: secret.ID()}, nil
}

// Wait returns the device that has used the link.
func (p *Pairing) Wait(ctx context.Context) (*relayv1.Device, error) {
	relay, err := p.client.userRelay()
	for err == nil {
		var pairing *relayv1.GetPairingResponse
		if pairing, err = call(ctx, relay, relayv1.RelayServiceClient.GetPairing, &relayv1.GetPairingRequest{PairingId: p.id}); err != nil {
			break
		} else if pairing.GetDevice() != nil {
			return pairing.GetDevice(), nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return nil, err
}

func (c *Client) joinPairing(ctx context.Context, pairingLink string, options LoginOptions) (Identity, error) {
	relayURL, text, err := link.ParsePairing(pairingLink)
	if err != nil {
		return Identity{}, err
	}
	secret := seal.Pairing(text)
	return c.signIn(ctx, home.NewDevice(relayURL), options, &relayv1.LoginRequest{Invite: secret.Invite()}, func(response *relayv1.LoginResponse) error {
		keys, err := secret.Open(response.GetKeyring())
		if err != nil {
			return err
		}
		return c.home.AddKeys(keys...)
	})
}
