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
	swap := func(was, to string) string {
		return string(must(f.store.SwapFingerprint(ctx, "ann", []byte(was), []byte(to))))
	}
	equal(f, "the fingerprints", [3]string{swap("", "one"), swap("", "two"), swap("one", "three")}, [3]string{"one", "one", "three"})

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

func testInvites(f *fixture) {
	ctx, id, brief := f.Context(), newID(), newID()
	equal(f, "an unknown invite", must(f.store.SpendInvite(ctx, id, "phone")), store.Invite{})
	f.ok(f.store.AddInvite(ctx, id, "ann", time.Hour))
	equal(f, "the invite", must(f.store.Invite(ctx, id)), store.Invite{User: "ann"})

	results := make([]store.Invite, 8)
	var devices sync.WaitGroup
	for i := range results {
		devices.Go(func() { results[i] = must(f.store.SpendInvite(ctx, id, fmt.Sprint("device ", i))) })
	}
	devices.Wait()
	for _, result := range results {
		equal(f, "the invite is spent", result.Device != "", true)
		equal(f, "what one device was told", result, must(f.store.Invite(ctx, id)))
	}

	f.ok(f.store.AddInvite(ctx, brief, "ann", 20*time.Millisecond))
	f.await("an invite to expire", func() bool { return must(f.store.Invite(ctx, brief)) == store.Invite{} })

	equal(f, "the URL of a new store", must(f.store.PublicURL(ctx)), "")
	f.ok(f.store.SetPublicURL(ctx, "https://relay.test/perch"))
	equal(f, "the URL", must(f.store.PublicURL(ctx)), "https://relay.test/perch")
}
