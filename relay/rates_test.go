package relay_test

import (
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/testkit/need"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/hub"
	"github.com/perch/perch/relay/internal/service"
)

// unaryWays is how many transports carry a unary call.
const unaryWays = 4

// spend stops a rate's clock and takes some uses of it. Pass moves the clock on.
func (r *rig) spend(rate, key string, uses int) (pass func(time.Duration)) {
	r.Helper()
	var passed atomic.Int64
	start, limit := time.Now(), r.b.Service().Rates()[rate]
	limit.SetClock(func() time.Time { return start.Add(time.Duration(passed.Load())) })
	for range uses {
		r.ok(limit.Allow(key))
	}
	return func(d time.Duration) { passed.Add(int64(d)) }
}

func TestEachRateAtAndPastItsEdgeOnEveryTransport(t *testing.T) {
	type user struct {
		*session
		address, account string
	}
	byAddress, byDevice := func(u user) string { return u.address + "/32" }, func(u user) string { return u.by.sender.GetId() }
	byName := func(user) string { return "ann" }
	for call, c := range map[string]struct {
		rate      string
		perSecond float64
		burst     int
		key       func(user) string
		// within is the outcome within the rate.
		within  string
		request func(user) (token string, request proto.Message)
	}{
		"Login": {"sign-ins", 10, 600, byAddress, "BAD_CREDENTIAL", func(user) (string, proto.Message) {
			return "", &relayv1.LoginRequest{Invite: "mistyped"}
		}},
		"IssueToken": {"tokens", 2000, 50_000, byAddress, "OK", func(u user) (string, proto.Message) {
			return "", &relayv1.IssueTokenRequest{Secret: u.by.secret}
		}},
		"DescribeRelay": {"tokens", 2000, 50_000, byAddress, "OK", func(user) (string, proto.Message) { return "", &relayv1.DescribeRelayRequest{} }},
		"Send":          {"commands", 1000, 10_000, byDevice, "OK", func(u user) (string, proto.Message) { return u.owner, u.command("hello") }},
		"CreateLink":    {"links", 10, 2000, byName, "OK", func(u user) (string, proto.Message) { return u.owner, u.newLink("guest") }},
		"RevokeLinks": {"denials", 10, 20_000, byDevice, "OK", func(u user) (string, proto.Message) {
			return u.owner, &relayv1.RevokeLinksRequest{SessionId: u.id}
		}},
		"DeleteSession": {"denials", 10, 20_000, byDevice, "OK", func(u user) (string, proto.Message) {
			return u.owner, &relayv1.DeleteSessionRequest{SessionId: u.id}
		}},
		"RevokeDevice": {"denials", 10, 20_000, byDevice, "NOT_FOUND", func(u user) (string, proto.Message) {
			return u.account, &relayv1.RevokeDeviceRequest{DeviceId: ids.Credential("mistyped")}
		}},
		"CreatePairing": {"pairings", 0.2, 30, byName, "OK", func(u user) (string, proto.Message) {
			return u.account, &relayv1.CreatePairingRequest{PairingId: ids.Credential(ids.NewSecret()), Keyring: sealed("keys")}
		}},
	} {
		t.Run(call, func(t *testing.T) {
			r := onDisk(t, relay.Config{TrustedProxies: []string{"127.0.0.1"}})
			join := func(name, address string) user {
				s := r.sessionOf(r.device(name))
				return user{s, address, r.token(s.by)}
			}
			ann, bob := join("ann", "192.0.2.1"), join("bob", "192.0.2.2")
			try := func(u user) map[string]error {
				token, request := c.request(u)
				return u.everyWay(call, token, request, "X-Forwarded-For", u.address)
			}
			pass := r.spend(c.rate, c.key(ann), c.burst-unaryWays)
			for _, what := range []string{"the burst", "what time gives back"} {
				r.all("the last of "+what, try(ann), c.within)
				past := try(ann)
				r.all("one past "+what, past, "BUSY")
				for transport, err := range past {
					equal(r, "the wait asked for on "+transport, relayv1.RefusalOf(err).GetRetryAfterMs(), 1000)
				}
				r.all("another user's call", try(bob), c.within)
				pass(time.Duration((unaryWays + 0.5) / c.perSecond * float64(time.Second)))
			}
			r.all("a call under no rate", ann.everyWay("ListSessions", ann.account, &relayv1.ListSessionsRequest{}, "X-Forwarded-For", ann.address), "OK")
		})
	}
}

func TestAnAddressThatCannotSignInStillGetsTokens(t *testing.T) {
	r := onDisk(t, relay.Config{})
	s := r.session()
	link := s.link(relayv1.Role_ROLE_VIEW, time.Hour)
	r.spend("sign-ins", "", 0)
	r.await("the sign-ins to run out", func() bool {
		for range 100 {
			r.a.Login(r.as(""), &relayv1.LoginRequest{Invite: "mistyped"})
		}
		return outcome(second(r.a.Login(r.as(""), &relayv1.LoginRequest{Invite: "mistyped"}))) == "BUSY"
	})
	r.all("a viewer's token", s.everyWay("IssueToken", "", &relayv1.IssueTokenRequest{Secret: link.secret}), "OK")
}

func TestNotificationsPastTheirRateAreDroppedAndTheHostGoesOn(t *testing.T) {
	r := onDisk(t, relay.Config{})
	s := r.session()
	inside, err := r.tunnel(r.a)
	r.ok(err)
	pass := r.spend("pushes", "ann", 60-1)
	for i, n := range []*node{r.a, inside} {
		h := s.host(n, uint64(i))
		for past := range 2 {
			h.send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Push{Push: &relayv1.Push{Sealed: sealed("look")}}})
			h.beat(story.Cursor(0))
			h.stored(0)
			equal(r, "the notifications dropped", r.a.metric(`perch_pushes_total{outcome="dropped"}`), float64(i+past))
		}
		pass(time.Second)
	}
}

func TestSessionsAndWaitingCommandsAtAndPastTheirCountsOnEveryTransport(t *testing.T) {
	r := onRedis(t, relay.Config{MaxSessions: 2})
	first := r.session()
	last, extra, bob := r.sessionOf(first.by), r.sessionOf(first.by), r.sessionOf(r.device("bob"))
	first.host(r.a, 1)
	for _, s := range []*session{last, bob} {
		r.all("a session within the count", s.everyWay("Host", s.owner, s.hello(1, "first", 1, 0)), "OK")
	}
	r.all("a host past the count", extra.everyWay("Host", extra.owner, extra.hello(1, "first", 1, 0)), "QUOTA")
	r.all("a link past the count", extra.everyWay("CreateLink", extra.owner, extra.newLink("")), "QUOTA")
	r.all("a command past the count", extra.everyWay("Send", extra.owner, extra.command("hello")), "QUOTA")

	s := r.sessionOf(bob.by)
	s.link(relayv1.Role_ROLE_VIEW, time.Hour)
	for range limits.InboxCommands - unaryWays {
		r.ok(r.a.Service().Store.Enqueue(r.Context(), s.id, []byte("waiting")))
	}
	r.all("the last commands that can wait", s.everyWay("Send", s.owner, s.command("hello")), "OK")
	r.all("one more", s.everyWay("Send", s.owner, s.command("hello")), "BUSY")
	r.all("a command for another session", bob.everyWay("Send", bob.owner, bob.command("hello")), "OK")
}

type nowhere struct{}

func (nowhere) TryWrite(*hub.Burst) bool { return true }
func (nowhere) Write([]byte) error       { return nil }
func (nowhere) End(error)                {}

func TestHeavyALinksStreamsAtAndPastTheirCountOnEveryTransport(t *testing.T) {
	need.Heavy(t)
	r := onDisk(t, relay.Config{})
	s := r.session()
	token := r.token(s.link(relayv1.Role_ROLE_VIEW, time.Hour))
	for range limits.Streams - len(allWatchers) {
		leave, err := r.a.Service().OpenWatch(service.WithAuthorization(r.Context(), "Bearer "+token), s.from(1), nowhere{})
		r.ok(err)
		r.Cleanup(leave)
	}
	r.all("the last streams", s.everyWay("Watch", token, s.from(1)), "OK")
	r.all("one more", s.everyWay("Watch", token, s.from(1)), "BUSY")
	r.all("another holder's", s.everyWay("Watch", s.owner, s.from(1)), "OK")
}
