package service

import (
	"context"
	"time"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

const maxKeyring = 16 << 10

// closePairing takes the keyring out of the pairing that a device came by. Login
// knows a repeat only by the device's id, and once the device has a token, that id
// is on its prompts for every viewer to read.
func (s *Service) closePairing(ctx context.Context, name, id, pairing string) error {
	_, err := store.Update(ctx, s.Store, store.Invites, pairing, func(invite *store.Invite) (*store.Invite, error) {
		if invite != nil && invite.Device == id {
			invite.Keyring = nil
		}
		return invite, nil
	})
	if err != nil {
		return err
	}
	_, err = store.Update(ctx, s.Store, store.Users, name, func(user *store.User) (*store.User, error) {
		if hasDevice(user, id) {
			device := user.Devices[id]
			device.Pairing = ""
			user.Devices[id] = device
		}
		return user, nil
	})
	return err
}

// CreatePairing implements relayv1.RelayServiceServer.
func (s *Service) CreatePairing(ctx context.Context, request *relayv1.CreatePairingRequest) (*relayv1.CreatePairingResponse, error) {
	grant, user, err := s.admitToAccount(ctx)
	if err != nil {
		return nil, err
	}
	keyring := wire.Marshal(request.GetKeyring())
	if !ids.IsCredential(request.GetPairingId()) || len(request.GetKeyring().GetPayload()) == 0 {
		return nil, invalid("a pairing needs an id of 32 lower-case hex digits and a sealed keyring")
	}
	if len(keyring) > maxKeyring {
		return nil, relayv1.TooLarge("a keyring", len(keyring), maxKeyring)
	}
	if err := s.rates.pairings.Allow(grant.User); err != nil {
		return nil, err
	}
	pairing, err := store.Update(ctx, s.Store, store.Invites, request.GetPairingId(), func(held *store.Invite) (*store.Invite, error) {
		if held == nil {
			return &store.Invite{
				User: grant.User, Expires: time.Now().Add(briefInviteTTL),
				Maker: grant.Sender.GetId(), Fingerprint: user.Fingerprint, Keyring: keyring,
			}, nil
		}
		if held.Maker != grant.Sender.GetId() {
			return nil, idTaken()
		}
		return held, nil
	})
	if err != nil {
		return nil, err
	}
	s.Log.Info("pairing offered", "user", grant.User, "device", grant.Sender.GetId())
	return &relayv1.CreatePairingResponse{TtlMs: uint64(max(1, time.Until(pairing.Expires).Milliseconds()))}, nil
}

// GetPairing implements relayv1.RelayServiceServer.
func (s *Service) GetPairing(ctx context.Context, request *relayv1.GetPairingRequest) (*relayv1.GetPairingResponse, error) {
	grant, user, err := s.admitToAccount(ctx)
	if err != nil {
		return nil, err
	}
	pairing, err := store.Load[store.Invite](ctx, s.Store, store.Invites, request.GetPairingId())
	if err != nil {
		return nil, err
	}
	if pairing == nil || pairing.Maker == "" || pairing.User != grant.User {
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND, "the pairing link has expired; make a new one with perch pair")
	}
	response := &relayv1.GetPairingResponse{}
	if device, joined := user.Devices[pairing.Device]; joined {
		response.Device = describeDevice(pairing.Device, device)
	}
	return response, nil
}
