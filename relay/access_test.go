package relay_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/auth"
)

// withHeaders returns a gRPC client and a context that send a Host or an Origin.
func (r *rig) withHeaders(n *node, token string, headers []string) (*node, context.Context) {
	if len(headers) > 0 && headers[0] == "Host" {
		return r.via(n, n.addr, grpc.WithAuthority(headers[1])), r.as(token)
	}
	return n, metadata.AppendToOutgoingContext(r.as(token), headers...)
}

// A guardedCall is a call that takes a token, and the tokens that it admits.
type guardedCall struct {
	request proto.Message
	admits  string
}

func (s *session) guardedCalls() map[string]guardedCall {
	spare := s.link(relayv1.Role_ROLE_VIEW, time.Hour)
	pairing, _ := s.pair(s.by)
	spareDevice := s.device("ann")
	const senders, account = "device, prompt link, approve link, owner link", "device with no session"
	return map[string]guardedCall{
		"Host":          {s.hello(1, "first", 1, 0), "device"},
		"Watch":         {s.from(1), senders + ", view link"},
		"History":       {&relayv1.HistoryRequest{SessionId: s.id}, senders + ", view link"},
		"Send":          {s.command("hello"), senders},
		"ListSessions":  {&relayv1.ListSessionsRequest{}, account},
		"DeleteSession": {&relayv1.DeleteSessionRequest{SessionId: s.id}, "device"},
		"CreateLink":    {s.newLink("guest"), "device"},
		"CreatePairing": {pairing, account},
		"GetPairing":    {&relayv1.GetPairingRequest{PairingId: pairing.GetPairingId()}, account},
		"ListDevices":   {&relayv1.ListDevicesRequest{}, account},
		"RevokeDevice":  {&relayv1.RevokeDeviceRequest{DeviceId: spareDevice.sender.GetId()}, account},
		"ResetKey":      {&relayv1.ResetKeyRequest{KeyFingerprint: fingerprint("ann")}, account},
		"SetPush":       {&relayv1.SetPushRequest{}, account},
		"ListLinks":     {&relayv1.ListLinksRequest{SessionId: s.id}, "device, owner link"},
		"RevokeLinks":   {&relayv1.RevokeLinksRequest{SessionId: s.id, LinkId: spare.sender.GetId()}, "device, owner link"},
	}
}

// sign makes the owner's token as a relay with that key would.
func (s *session) sign(key []byte, life time.Duration) string {
	token, err := auth.NewSigner(key).Sign(auth.Grant{User: "ann", Sender: s.by.sender, Session: s.id, Expires: time.Now().Add(life)})
	s.ok(err)
	return token
}

// tokens returns every kind of token, with the refusal that it gets from a call
// that does not admit it.
func (s *session) tokens() map[string][2]string {
	claims := jwt.MapClaims{}
	jwt.NewParser().ParseUnverified(s.owner, claims)
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, claims).SignedString(jwt.UnsafeAllowNoneSignatureType)
	link := func(s *session, role relayv1.Role) string { return s.token(s.link(role, time.Hour)) }
	revoked := s.link(relayv1.Role_ROLE_OWNER, time.Hour)
	revokedToken, sibling := s.token(revoked), s.sessionOf(s.by)
	s.revoke(revoked)
	return map[string][2]string{
		"none":                   {"", "BAD_TOKEN"},
		"a secret":               {s.by.secret, "BAD_TOKEN"},
		"unsigned":               {unsigned, "BAD_TOKEN"},
		"expired":                {s.sign(s.config.SigningKey, -time.Millisecond), "BAD_TOKEN"},
		"another relay's":        {s.sign(ids.Random(32), time.Hour), "BAD_TOKEN"},
		"device":                 {s.owner, "FORBIDDEN"},
		"device with no session": {s.token(s.by), "FORBIDDEN"},
		"view link":              {link(s, relayv1.Role_ROLE_VIEW), "FORBIDDEN"},
		"prompt link":            {link(s, relayv1.Role_ROLE_PROMPT), "FORBIDDEN"},
		"approve link":           {link(s, relayv1.Role_ROLE_APPROVE), "FORBIDDEN"},
		"owner link":             {link(s, relayv1.Role_ROLE_OWNER), "FORBIDDEN"},
		"revoked link":           {revokedToken, "BAD_CREDENTIAL"},
		"another session's":      {sibling.owner, "FORBIDDEN"},
		"another session's link": {link(sibling, relayv1.Role_ROLE_OWNER), "FORBIDDEN"},
		"another user's":         {s.sessionOf(s.device("bob")).owner, "FORBIDDEN"},
	}
}

func TestEveryCallOnEveryTransportWithEveryToken(t *testing.T) {
	onBothStores(t, relay.Config{SigningKey: ids.Random(32)}, func(r *rig) {
		s := r.session()
		calls, tokens := s.guardedCalls(), s.tokens()
		description := relayv1.RelayService_ServiceDesc
		const open = 3 // DescribeRelay, Login and IssueToken take no token.
		equal(r, "the number of calls tried", len(calls), len(description.Methods)+len(description.Streams)-open)
		try := func(call, kind, want string, headers ...string) {
			for transport, err := range s.everyWay(call, tokens[kind][0], calls[call].request, headers...) {
				if outcome(err) != want {
					r.Errorf("%s on %s with the token %q %v: got %s, want %s", call, transport, kind, headers, outcome(err), want)
				}
			}
		}

		for call, c := range calls {
			admitted := strings.Split(c.admits, ", ")
			for kind, token := range tokens {
				refusal := token[1]
				if kind == "revoked link" && !strings.Contains(c.admits, "owner link") {
					refusal = "FORBIDDEN"
				}
				if !strings.Contains(", "+c.admits+", ", ", "+kind+", ") {
					try(call, kind, refusal)
				}
			}
			for _, header := range [][]string{{"Origin", "https://elsewhere.test"}, {"Origin", "null"}, {"Host", "rebound.test"}} {
				try(call, admitted[0], "FORBIDDEN", header...)
			}
		}
		equal(r, "the commands let through", r.b.metric("perch_commands_total"), 0)

		for _, deleting := range []bool{false, true} {
			for call, c := range calls {
				for kind := range strings.SplitSeq(c.admits, ", ") {
					if deleting == (call == "DeleteSession") {
						try(call, kind, "OK")
					}
				}
			}
		}
		for kind, token := range tokens {
			if token[0] != "" && strings.Contains(r.log.String(), token[0]) {
				r.Errorf("the log holds the token %q", kind)
			}
		}
	})
}

func TestATokenIsIssuedOnlyForTheHoldersOwnSessions(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s, bob := r.session(), r.device("bob")
		link := s.link(relayv1.Role_ROLE_OWNER, time.Hour)
		try := func(h holder, session string, claim []byte, want string) {
			r.Helper()
			r.refused(second(r.issue(h, session, claim)), want)
		}
		try(newHolder("stranger", relayv1.Role_ROLE_OWNER), "", nil, "BAD_CREDENTIAL")
		try(holder{secret: s.by.sender.GetId()}, "", nil, "BAD_CREDENTIAL")
		try(s.by, "not an id", nil, "INVALID")
		try(bob, s.id, nil, "NOT_FOUND")
		try(bob, s.id, ids.Random(32), "FORBIDDEN")
		try(link, r.sessionOf(s.by).id, nil, "FORBIDDEN")
		s.host(r.a, 1)
		try(s.by, s.id, nil, "OK")
		try(bob, s.id, nil, "FORBIDDEN")
		try(bob, s.id, s.claim, "FORBIDDEN")
	})
}

func TestAnInviteSignsInOneDevice(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		laptop, phone := newHolder("laptop", 0), newHolder("phone", 0)
		try := func(h holder, invite, key, want string) {
			r.Helper()
			r.refused(second(r.b.Login(r.as(""), h.login(invite, key))), want)
		}
		first, another := r.invite(" ann\n"), r.invite("ann")
		try(laptop, "unknown", "key", "BAD_CREDENTIAL")
		try(laptop, first, "key", "OK")
		try(laptop, first, "key", "OK")
		try(phone, first, "key", "BAD_CREDENTIAL")
		replay := laptop.login(first, "another key")
		replay.ResetKey = true
		r.refused(second(r.b.Login(r.as(""), replay)), "BAD_CREDENTIAL")
		try(phone, another, "another key", "PAIRING_NEEDED")
		try(phone, another, "key", "OK")
		try(laptop, r.invite("bob"), "bob", "FORBIDDEN")
		for _, secret := range []string{first, another, laptop.secret} {
			equal(r, "the log holds a secret", strings.Contains(r.log.String(), secret), false)
		}
	})
}

func TestRevokingALinkClosesItsStreams(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		first, kept := s.link(relayv1.Role_ROLE_VIEW, time.Hour), s.link(relayv1.Role_ROLE_PROMPT, time.Hour)
		watch := func(link holder) audience {
			return audience{s.watchAs(r.token(link), watchGRPC, r.b, s.from(1)), s.watchAs(r.token(link), watchSocket, r.b, s.from(1))}
		}
		cut, others := watch(first), watch(kept)
		s.revoke(first)
		s.revoke(first)
		cut.ended("BAD_CREDENTIAL")
		r.refused(second(r.issue(first, "", nil)), "BAD_CREDENTIAL")
		r.refused(second(r.a.CreateLink(r.as(s.owner), &relayv1.CreateLinkRequest{SessionId: s.id, Link: first.sender})), "BAD_CREDENTIAL")
		bob := r.sessionOf(r.device("bob"))
		r.refused(second(r.a.RevokeLinks(r.as(bob.owner), &relayv1.RevokeLinksRequest{SessionId: bob.id, LinkId: kept.sender.GetId()})), "NOT_FOUND")

		s.host(r.a, 1).store(story.Span(1, 1))
		others.expect(story, 1, 1)
		all, err := r.a.RevokeLinks(r.as(s.owner), &relayv1.RevokeLinksRequest{SessionId: s.id})
		r.ok(err)
		equal(r, "the links revoked", strings.Join(all.GetLinkIds(), " "), kept.sender.GetId())
		others.ended("BAD_CREDENTIAL")
	})
}

// inTime runs a step that must finish within the life that it is given. A busy
// machine gets further tries, each with twice as long.
func (r *rig) inTime(step func(life time.Duration) error) {
	r.Helper()
	var err error
	for life := 500 * time.Millisecond; life < r.patience/2; life *= 2 {
		if err = step(life); err == nil {
			return
		}
	}
	r.Fatal(err)
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	r := onDisk(t, relay.Config{SigningKey: ids.Random(32)})
	s := r.session()
	for _, w := range allWatchers {
		var v *viewer
		r.inTime(func(life time.Duration) (err error) {
			v, err = w(r, r.a, s.sign(r.config.SigningKey, life), s.from(1))
			return err
		})
		audience{v}.ended("BAD_TOKEN")
	}
	var h *host
	r.inTime(func(life time.Duration) (err error) {
		h, err = s.dial(r.as(s.sign(r.config.SigningKey, life)), r.a, s.hello(1, "first", 1, 0))
		return err
	})
	equal(r, "the host's next step", relayv1.RefusalOf(h.end()).GetAction(), relayv1.Refusal_ACTION_RENEW)
}

// life returns how long a holder's next token lasts.
func (r *rig) life(h holder) time.Duration {
	r.Helper()
	issued, err := r.a.IssueToken(r.as(""), &relayv1.IssueTokenRequest{Secret: h.secret})
	r.ok(err)
	return time.Duration(issued.GetTtlMs()) * time.Millisecond
}

func TestATokenLastsAsLongAsTheSettingsAndItsLinkAllow(t *testing.T) {
	r := onDisk(t, relay.Config{AccessTTL: 3 * time.Hour})
	s := r.session()
	equal(r, "a device's token", r.life(s.by).Round(time.Hour), 3*time.Hour)
	equal(r, "a link's token", r.life(s.link(relayv1.Role_ROLE_VIEW, time.Hour)).Round(time.Hour), time.Hour)
	brief := newHolder("guest", relayv1.Role_ROLE_VIEW)
	r.inTime(func(life time.Duration) error {
		brief.sender.ExpiresUnix = time.Now().Add(life).Unix() + 1
		return second(r.a.CreateLink(r.as(s.owner), &relayv1.CreateLinkRequest{SessionId: s.id, Link: brief.sender}))
	})
	r.await("the link to expire", func() bool { return outcome(second(r.issue(brief, "", nil))) == "BAD_CREDENTIAL" })
}
