package storetest

import (
	"flag"
	"fmt"
	"reflect"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

// Update is set by -update, which rewrites a store's sample of its format. Once
// that format is released, its sample must never change.
var Update = flag.Bool("update", false, "rewrite the sample of the stored format")

const century = 100 * 365 * 24 * time.Hour

// SampleRetention trims the sample's log, and keeps the rest for a century.
var SampleRetention = store.Retention{Bytes: 1000, Time: century}

// sample is one of everything that a store holds.
type sample struct {
	lease        store.Lease
	device, link *relayv1.Credential
	revoked      string
	user         store.User
	invite       store.Invite
	command      *relayv1.Delivery
}

func newSample() sample {
	const name, session, device = "Zoë@team.test", "samplesamplesamplesamplesample22", "11111111111111111111111111111111"
	made, never := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), time.Date(2120, 1, 1, 0, 0, 0, 0, time.UTC)
	owner := &relayv1.Sender{Id: device, Role: relayv1.Role_ROLE_OWNER, Name: "laptop"}
	return sample{
		lease:  store.Lease{Session: session, Owner: name, Epoch: store.Epoch{Run: 2, RunID: "second.run", Attempt: 3}},
		device: &relayv1.Credential{User: name, Sender: owner, CreatedUnix: made.Unix()},
		link: &relayv1.Credential{
			User: name, SessionId: session, DeviceId: device, CreatedUnix: made.Unix(),
			Sender: &relayv1.Sender{Id: "22222222222222222222222222222222", Role: relayv1.Role_ROLE_PROMPT, Name: "guest", ExpiresUnix: never.Unix()},
		},
		revoked: "33333333333333333333333333333333",
		user: store.User{
			Fingerprint: []byte("a key's 16 bytes"), Identity: "https://issuer.test 42", SignedIn: made,
			Devices: map[string]store.Device{device: {
				Name: "laptop", Created: made, Pairing: "pairing",
				Push: &store.Push{Endpoint: "https://push.test/a", P256dh: []byte("point"), Auth: []byte("secret"), Dead: true},
			}},
		},
		invite: store.Invite{
			User: name, Expires: never, Device: device, Identity: "https://issuer.test 42",
			Fingerprint: []byte("a key's 16 bytes"), Maker: device, Keyring: []byte("sealed"),
		},
		command: &relayv1.Delivery{Command: &relayv1.Command{Id: "command", Sender: owner, Sealed: &relayv1.Sealed{Payload: []byte("sealed")}}},
	}
}

// WriteSample fills an empty store that has SampleRetention.
func WriteSample(t *testing.T, to store.Store) {
	f, ctx, s := &fixture{T: t, store: to}, t.Context(), newSample()
	f.ok(to.Check(ctx))
	f.ok(store.Put(ctx, to, store.Users, s.lease.Owner, &s.user))
	f.ok(store.Put(ctx, to, store.Identities, s.user.Identity, &s.lease.Owner))
	f.ok(store.Put(ctx, to, store.Invites, "pairing", &s.invite))
	f.ok(store.Put(ctx, to, store.Settings, store.PublicURL, new("https://perch.test")))
	f.ok(store.Put(ctx, to, store.Settings, store.Removals, &store.RemovedUsers{"bob": {s.revoked}}))
	must(to.AddCredential(ctx, s.device))
	must(to.AddCredential(ctx, s.link))
	f.ok(to.Revoke(ctx, &relayv1.Credential{Sender: &relayv1.Sender{Id: s.revoked}}, century))
	must(to.Claim(ctx, s.lease, store.Session{}))
	f.append(s.lease, log.Of(log.Pin(1), log.Pin(2), log.Event(3)))
	f.append(s.lease, log.Of(log.State(4, 2), log.Pin(5), log.Event(6)))
	f.append(s.lease, log.Span(7, 9))
	f.ok(to.Enqueue(ctx, s.lease.Session, wire.Marshal(s.command)))
}

// CheckSample reads all that WriteSample wrote, and then carries on writing.
func CheckSample(t *testing.T, from store.Store) {
	f, ctx, s := &fixture{T: t, store: from}, t.Context(), newSample()
	f.ok(from.Check(ctx))
	same := func(what string, got, want any) {
		t.Helper()
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %+v, want %+v", what, got, want)
		}
	}
	same("the users", must(from.Names(ctx, store.Users)), []string{s.lease.Owner})
	same("the user", must(store.Load[store.User](ctx, from, store.Users, s.lease.Owner)), &s.user)
	same("the identity's user", must(store.Load[string](ctx, from, store.Identities, s.user.Identity)), &s.lease.Owner)
	same("the invite", must(store.Load[store.Invite](ctx, from, store.Invites, "pairing")), &s.invite)
	same("the URL", must(store.Load[string](ctx, from, store.Settings, store.PublicURL)), new("https://perch.test"))
	same("the removals", must(store.Load[store.RemovedUsers](ctx, from, store.Settings, store.Removals)), &store.RemovedUsers{"bob": {s.revoked}})
	for _, c := range []*relayv1.Credential{s.device, s.link} {
		equal(f, c.GetSender().GetName()+" is whole", proto.Equal(must(from.Credential(ctx, c.GetSender().GetId())), c), true)
	}
	links := must(from.Links(ctx, s.lease.Session))
	equal(f, "the link is listed", len(links) == 1 && proto.Equal(links[0], s.link), true)
	equal(f, "the revocation holds", must(from.Revoked(ctx, s.revoked)), true)

	listed := must(from.List(ctx, s.lease.Owner, store.Place{}, 10))
	equal(f, "the sessions", len(listed), 1)
	got := listed[0]
	same("the session", []any{got.Place.ID, got.Epoch, got.Writer, got.First, got.Head}, []any{s.lease.Session, s.lease.Epoch, s.lease.Epoch.RunID, uint64(4), log.Cursor(9)})
	equal(f, "the state and the pins", f.snapshot(s.lease), "4 [2 5]")
	kept := must(store.ReadAfter(ctx, from, s.lease.Session, 0, 1<<20))
	want := log.Span(4, 9)
	want.Events[0], want.Events[1] = log.State(4, 2), log.Pin(5)
	same("the log", kept, wiretest.Parse(want).Batch)
	pending := must(from.Pending(ctx, s.lease, 0))
	equal(f, "the commands", len(pending), 1)
	var command relayv1.Delivery
	equal(f, "the command is whole", proto.Unmarshal(pending[0].Command, &command) == nil && proto.Equal(&command, s.command), true)

	f.ok(from.Take(ctx, s.lease, []uint64{pending[0].ID}))
	grown := f.append(s.lease, log.Span(10, 12))
	equal(f, "the log after an append", fmt.Sprint(grown.First, grown.Head.Seq), "7 12")
}
