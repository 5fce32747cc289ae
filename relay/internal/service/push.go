package service

import (
	"context"
	"crypto/ecdh"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
)

const (
	maxEndpoint  = 2 << 10
	pushAuthSize = 16
)

// SetPush implements relayv1.RelayServiceServer.
func (s *Service) SetPush(ctx context.Context, request *relayv1.SetPushRequest) (*relayv1.SetPushResponse, error) {
	grant, _, err := s.admitToAccount(ctx)
	if err != nil {
		return nil, err
	}
	var wanted *store.Push
	if sub := request.GetSubscription(); sub != nil {
		if _, err := ecdh.P256().NewPublicKey(sub.GetP256Dh()); err != nil || len(sub.GetAuth()) != pushAuthSize || len(sub.GetEndpoint()) > maxEndpoint {
			return nil, invalid("a push subscription needs an endpoint, a P-256 public key and a secret of %d bytes", pushAuthSize)
		}
		if !s.Push.Accepts(sub.GetEndpoint()) {
			return nil, relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN,
				"this relay does not know this browser's push service; its operator can add it with --push-service")
		}
		wanted = &store.Push{Endpoint: sub.GetEndpoint(), P256dh: sub.GetP256Dh(), Auth: sub.GetAuth()}
	}
	id, response := grant.Sender.GetId(), &relayv1.SetPushResponse{}
	_, err = store.Update(ctx, s.Store, store.Users, grant.User, func(user *store.User) (*store.User, error) {
		if !hasDevice(user, id) {
			return nil, unknownCredential()
		}
		device := user.Devices[id]
		if response.Dead = wanted != nil && device.Push != nil && device.Push.Dead && device.Push.Endpoint == wanted.Endpoint; !response.Dead {
			device.Push = wanted
			user.Devices[id] = device
		}
		return user, nil
	})
	return response, err
}
