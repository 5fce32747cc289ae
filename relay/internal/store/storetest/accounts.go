package storetest

import (
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
)

func newID() string { return ids.Credential(ids.NewSecret()) }

func newLink(session string, life time.Duration) *relayv1.Credential {
	return &relayv1.Credential{
		User: "ann", SessionId: session, DeviceId: newID(),
		Sender: &relayv1.Sender{Id: newID(), Role: relayv1.Role_ROLE_VIEW, ExpiresUnix: time.Now().Add(life).Unix()},
	}
}

func testCredentials(f *fixture) {
	ctx, session := f.Context(), newLease("ann").Session
	device := &relayv1.Credential{User: "ann", Sender: &relayv1.Sender{Id: newID()}}
	link, brief := newLink(session, time.Hour), newLink(session, 2*time.Second)
	for _, c := range []*relayv1.Credential{device, link, link, brief} {
		equal(f, "the record is stored", proto.Equal(must(f.store.AddCredential(ctx, c)), c), true)
	}
	usurper := newLink(session, time.Hour)
	usurper.Sender.Id = device.GetSender().GetId()
	equal(f, "a taken id keeps its record", proto.Equal(must(f.store.AddCredential(ctx, usurper)), device), true)
	find := func(c *relayv1.Credential) *relayv1.Credential {
		return must(f.store.Credential(ctx, c.GetSender().GetId()))
	}
	equal(f, "both are found", proto.Equal(find(device), device) && proto.Equal(find(link), link), true)
	f.await("a link to expire", func() bool { return find(brief) == nil && len(must(f.store.Links(ctx, session))) == 1 })
	equal(f, "the other is listed", proto.Equal(must(f.store.Links(ctx, session))[0], link), true)

	for range 2 {
		f.ok(f.store.Revoke(ctx, link, time.Hour))
	}
	id := link.GetSender().GetId()
	equal(f, "the revoked record", find(link), nil)
	equal(f, "the links left", len(must(f.store.Links(ctx, session))), 0)
	equal(f, "the device is revoked", must(f.store.Revoked(ctx, device.GetSender().GetId())), false)
	equal(f, "either is revoked", must(f.store.Revoked(ctx, device.GetSender().GetId(), id)), true)
	equal(f, "the revocations", fmt.Sprint(must(f.store.Revocations(ctx, time.Hour))), "["+id+"]")
	f.await("the revocation to age", func() bool { return len(must(f.store.Revocations(ctx, 0))) == 0 })
}

func testRecords(f *fixture) {
	const name = "../Ann O'Neil: {*}"
	ctx := f.Context()
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			must(store.Update(ctx, f.store, store.Users, name, func(user *store.User) (*store.User, error) {
				if user == nil {
					user = &store.User{Devices: map[string]store.Device{}}
				}
				user.Devices[fmt.Sprint(i)] = store.Device{}
				return user, nil
			}))
		})
	}
	writers.Wait()
	equal(f, "the devices", len(must(store.Load[store.User](ctx, f.store, store.Users, name)).Devices), 8)

	f.ok(store.Put(ctx, f.store, store.Invites, "lasting", &store.Invite{Expires: time.Now().Add(time.Hour)}))
	f.ok(store.Put(ctx, f.store, store.Invites, "brief", &store.Invite{Expires: time.Now().Add(20 * time.Millisecond)}))
	f.await("an invite to expire", func() bool { return must(store.Load[store.Invite](ctx, f.store, store.Invites, "brief")) == nil })
	equal(f, "the names", fmt.Sprint(must(f.store.Names(ctx, store.Invites)), must(f.store.Names(ctx, store.Users))), "[lasting] ["+name+"]")
	f.ok(store.Put[store.User](ctx, f.store, store.Users, name, nil))
	equal(f, "the users left", len(must(f.store.Names(ctx, store.Users))), 0)
}
