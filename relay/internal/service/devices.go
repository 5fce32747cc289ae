package service

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/store"
)

func (s *Service) user(ctx context.Context, name string) (*store.User, error) {
	return store.Load[store.User](ctx, s.Store, store.Users, name)
}

func hasDevice(user *store.User, id string) bool {
	if user == nil {
		return false
	}
	_, ok := user.Devices[id]
	return ok
}

func keepOnly(devices map[string]store.Device, id string) map[string]store.Device {
	maps.DeleteFunc(devices, func(other string, _ store.Device) bool { return other != id })
	return devices
}

// admitToAccount admits a call about the account. A token is not enough here:
// the device must still be the user's.
func (s *Service) admitToAccount(ctx context.Context) (auth.Grant, *store.User, error) {
	grant, err := s.admit(ctx, auth.Device(), nil)
	if err != nil {
		return grant, nil, err
	}
	user, err := s.user(ctx, grant.User)
	if err == nil && !hasDevice(user, grant.Sender.GetId()) {
		err = unknownCredential()
	}
	return grant, user, err
}

func describeDevice(id string, d store.Device) *relayv1.Device {
	return &relayv1.Device{Id: id, Name: d.Name, CreatedUnix: d.Created.Unix(), KeysOnDisk: d.KeysOnDisk && d.Pairing == ""}
}

func describeDevices(devices map[string]store.Device) (described []*relayv1.Device) {
	oldestFirst := func(a, b string) int {
		return cmp.Or(devices[a].Created.Compare(devices[b].Created), cmp.Compare(a, b))
	}
	for _, id := range slices.SortedFunc(maps.Keys(devices), oldestFirst) {
		described = append(described, describeDevice(id, devices[id]))
	}
	return described
}

// ListDevices implements relayv1.RelayServiceServer.
func (s *Service) ListDevices(ctx context.Context, _ *relayv1.ListDevicesRequest) (*relayv1.ListDevicesResponse, error) {
	grant, user, err := s.admitToAccount(ctx)
	if err != nil {
		return nil, err
	}
	response := &relayv1.ListDevicesResponse{Devices: describeDevices(user.Devices), User: grant.User, KeyFingerprint: user.Fingerprint}
	if deadline := s.signInBy(user); !deadline.IsZero() {
		response.SignInByUnix = deadline.Unix()
	}
	return response, nil
}

// signInBy returns when a user must next sign on, or zero for never.
func (s *Service) signInBy(user *store.User) time.Time {
	if s.SignInEvery == 0 || user.SignedIn.IsZero() {
		return time.Time{}
	}
	return user.SignedIn.Add(s.SignInEvery)
}

// RevokeDevice implements relayv1.RelayServiceServer.
func (s *Service) RevokeDevice(ctx context.Context, request *relayv1.RevokeDeviceRequest) (*relayv1.RevokeDeviceResponse, error) {
	grant, user, err := s.admitToAccount(ctx)
	if err != nil {
		return nil, err
	}
	id := request.GetDeviceId()
	if !ids.IsCredential(id) {
		return nil, invalid("a device's id is 32 lower-case hex digits")
	}
	if err := s.rates.denials.Allow(grant.Sender.GetId()); err != nil {
		return nil, err
	}
	if hasDevice(user, id) {
		// A device that signs out could not repeat a call that was cut short.
		err = s.revokeDevices(context.WithoutCancel(ctx), grant.User, []string{id}, grant.Sender.GetId())
	} else {
		err = s.denyUnknown(ctx, devicesOf(grant.User), id, "you have no such device; perch devices lists them")
	}
	if id != grant.Sender.GetId() {
		err = s.confirmRevoked(ctx, err)
	}
	return &relayv1.RevokeDeviceResponse{}, err
}

// revokeDevices revokes devices and the links that they made. They leave the
// user's list last, so that a call that failed can be seen and repeated.
func (s *Service) revokeDevices(ctx context.Context, name string, devices []string, by string) error {
	for _, id := range devices {
		if err := s.revoke(ctx, &relayv1.Credential{User: name, Sender: &relayv1.Sender{Id: id}}); err != nil {
			return err
		}
		s.Log.Info("device revoked", "user", name, "device", id, "by", by)
	}
	// The links are dead already. This takes them off their lists and tells hosts.
	err := s.eachSession(ctx, name, func(session string) error {
		_, err := s.revokeLinks(ctx, session, by, func(link *relayv1.Credential) bool { return slices.Contains(devices, link.GetDeviceId()) })
		return err
	})
	if err != nil {
		return err
	}
	_, err = store.Update(ctx, s.Store, store.Users, name, func(user *store.User) (*store.User, error) {
		if user != nil {
			maps.DeleteFunc(user.Devices, func(id string, _ store.Device) bool { return slices.Contains(devices, id) })
		}
		return user, nil
	})
	return err
}

// ResetKey implements relayv1.RelayServiceServer.
func (s *Service) ResetKey(ctx context.Context, request *relayv1.ResetKeyRequest) (*relayv1.ResetKeyResponse, error) {
	grant, user, err := s.admitToAccount(ctx)
	if err = cmp.Or(err, checkFingerprint(request.GetKeyFingerprint())); err != nil {
		return nil, err
	}
	response := &relayv1.ResetKeyResponse{}
	if !bytes.Equal(user.Fingerprint, request.GetKeyFingerprint()) {
		response.Revoked, err = s.resetKey(ctx, grant.User, grant.Sender.GetId(), request.GetKeyFingerprint())
	}
	return response, s.confirmRevoked(ctx, err)
}

// resetKey revokes every device but one, and then changes the key. It goes round
// again if another device joins meanwhile.
func (s *Service) resetKey(ctx context.Context, name, keep string, fingerprint []byte) (revoked []*relayv1.Device, err error) {
	if err := s.deny(ctx, devicesOf(name).unrecorded()); err != nil {
		return nil, err
	}
	for {
		var others map[string]store.Device
		_, err := store.Update(ctx, s.Store, store.Users, name, func(user *store.User) (*store.User, error) {
			if user == nil {
				return nil, unknownCredential()
			}
			others = maps.Clone(user.Devices)
			if delete(others, keep); len(others) == 0 {
				user.Fingerprint = fingerprint
			}
			return user, nil
		})
		if err != nil {
			return nil, err
		}
		if len(others) == 0 {
			s.Log.Info("account key reset", "user", name, "device", keep)
			return revoked, nil
		}
		if err := s.revokeDevices(ctx, name, slices.Collect(maps.Keys(others)), keep); err != nil {
			return nil, err
		}
		revoked = append(revoked, describeDevices(others)...)
	}
}
