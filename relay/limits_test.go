package relay_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/wire"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

// withField gives a message one more field of bytes, whatever its type says.
func withField[M proto.Message](m M, number protowire.Number, value []byte) M {
	m.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value))
	return m
}

// sized pads a message to an exact size, with a field from a later version.
func sized[M proto.Message](m M, size int) M {
	over := proto.Size(withField(m, 999, make([]byte, size))) - size
	return withField(m, 999, make([]byte, size-over))
}

// grown gives a message an exact size by the length of its payload.
func grown[M proto.Message](m M, payload *relayv1.Sealed, size int) M {
	payload.Payload = make([]byte, size)
	for proto.Size(m) > size {
		payload.Payload = payload.Payload[1:]
	}
	return m
}

// all checks the outcomes of everyWay, but for the transports left out.
func (r *rig) all(what string, outcomes map[string]error, want string, except ...string) {
	r.Helper()
	for _, transport := range except {
		delete(outcomes, transport)
	}
	for transport, err := range outcomes {
		if outcome(err) != want {
			r.Errorf("%s on %s: got %s (%v), want %s", what, transport, outcome(err), err, want)
		}
	}
}

func TestRequestsAtAndPastTheirLimitsOnEveryTransport(t *testing.T) {
	r := onDisk(t, relay.Config{})
	s := r.session()
	bystanders := s.watchEveryWay(s.from(1))
	notUTF8 := []byte{0xff}
	for call, c := range map[string]struct {
		request proto.Message
		text    protowire.Number
	}{
		"IssueToken": {&relayv1.IssueTokenRequest{Secret: s.by.secret}, 2},
		"History":    {&relayv1.HistoryRequest{SessionId: s.id}, 1},
		"Watch":      {s.from(1), 3},
	} {
		// JSON drops the added field, and a WebSocket's hello holds the token too.
		r.all(call+" at the limit", s.everyWay(call, s.owner, sized(c.request, limits.Request)), "OK", "websocket")
		r.all(call+" past the limit", s.everyWay(call, s.owner, sized(c.request, limits.Request+1)), "TOO_LARGE", "json")
		r.all(call+" with bad text", s.everyWay(call, s.owner, withField(c.request, c.text, notUTF8)), "INVALID", "json")
	}
	r.all("a hello with bad text", s.everyWay("Host", s.owner, withField(s.hello(1, "first", 1, 0), 2, notUTF8)), "INVALID")
	r.all("a hello past the limit", s.everyWay("Host", s.owner, sized(s.hello(1, "first", 1, 0), limits.Request)), "TOO_LARGE")

	url := "http://" + r.a.addr + servicePath
	r.refused(second(r.post(url+"History", "json", s.owner, strings.NewReader(`{"sessionId": 5`))), "INVALID")
	unsized := io.MultiReader(strings.NewReader(strings.Repeat(" ", limits.Request) + "{}"))
	r.refused(second(r.post(url+"History", "json", s.owner, unsized)), "TOO_LARGE")

	s.host(r.a, 2).store(story.Span(1, 1))
	bystanders.expect(story, 1, 1)
}

func TestACommandAtAndPastItsLimitOnEveryTransport(t *testing.T) {
	r := onDisk(t, relay.Config{})
	s := r.session()
	command := func(size int) *relayv1.SendRequest {
		request := s.command("")
		grown(request.GetCommand(), request.GetCommand().GetSealed(), size)
		return request
	}
	r.all("a command past the limit", s.everyWay("Send", s.owner, command(limits.Command+1)), "TOO_LARGE")
	r.all("a stranger's command", s.everyWay("Send", "", command(limits.Command)), "BAD_TOKEN")
	r.all("a viewer's command", s.everyWay("Send", r.token(s.link(relayv1.Role_ROLE_VIEW, time.Hour)), command(limits.Command)), "FORBIDDEN")
	// gRPC refuses this by its length alone, before the relay sees it.
	unread := s.everyWay("Send", s.owner, command(limits.Message))
	r.all("a message too large to read", unread, "TOO_LARGE", "proto", "json")
	refusal := relayv1.RefusalOf(unread["grpc"])
	equal(r, refusal.GetMessage()+" names the limit", strings.Contains(refusal.GetMessage(), fmt.Sprint("limit of ", limits.Message)), true)
	equal(r, "the next step", refusal.GetAction(), relayv1.Refusal_ACTION_STOP)

	// Each is a little more in the inbox, which has room for three.
	outcomes := s.everyWay("Send", s.owner, command(limits.Command))
	r.refused(outcomes["json"], "BUSY")
	r.all("a command at the limit", outcomes, "OK", "json")
	equal(r, "the size delivered", len(s.host(r.a, 1).delivery().GetCommand().GetSealed().GetPayload()), len(command(limits.Command).GetCommand().GetSealed().GetPayload()))
}

func TestAnEventAndADraftAtAndPastTheirLimitOnEveryTransport(t *testing.T) {
	r := onDisk(t, relay.Config{})
	inside, err := r.tunnel(r.a)
	r.ok(err)
	first := story.Event(1)
	largest := wiretest.History{Name: "largest", Size: len(grown(first, first.GetSealed(), limits.Event).GetSealed().GetPayload())}
	draft := func(size int) *relayv1.HostRequest {
		d := &relayv1.Draft{Sealed: sealed("")}
		return &relayv1.HostRequest{Body: &relayv1.HostRequest_Draft{Draft: grown(d, d.GetSealed(), size)}}
	}
	for _, n := range []*node{r.a, inside} {
		s := r.session()
		viewers := s.watchEveryWay(s.from(1))
		for i, tooLarge := range []*relayv1.HostRequest{
			wiretest.Request(wiretest.History{Size: largest.Size + 1}.Span(1, 1)), wiretest.Request(largest.Span(1, 16)), draft(limits.Event + 1),
		} {
			h := s.host(n, uint64(i))
			h.send(tooLarge)
			r.refused(h.end(), "TOO_LARGE")
		}
		h := s.host(n, 9)
		h.store(largest.Span(1, 2))
		viewers.expect(largest, 1, 2)
		h.send(draft(limits.Event))
		viewers.notice(string(draft(limits.Event).GetDraft().GetSealed().GetPayload()))
		r.all("a page of the largest events", s.everyWay("History", s.owner, &relayv1.HistoryRequest{SessionId: s.id}), "OK")
	}
}

func (s *session) newLink(name string) *relayv1.CreateLinkRequest {
	guest := newHolder(name, relayv1.Role_ROLE_VIEW).sender
	guest.ExpiresUnix = time.Now().Add(time.Hour).Unix()
	return &relayv1.CreateLinkRequest{SessionId: s.id, Link: guest}
}

func TestCountsAndNamesAtAndPastTheirLimits(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s := r.session()
	account := r.token(s.by)
	pairing := func(size int) *relayv1.CreatePairingRequest {
		keyring := sealed("")
		return &relayv1.CreatePairingRequest{PairingId: ids.Credential(ids.NewSecret()), Keyring: grown(keyring, keyring, size)}
	}
	longest := strings.Repeat("ж", limits.Name/2)
	r.all("the longest name", s.everyWay("CreateLink", s.owner, s.newLink(longest)), "OK")
	r.all("a longer name", s.everyWay("CreateLink", s.owner, s.newLink(longest+"x")), "TOO_LARGE")
	r.all("a keyring within the limit", s.everyWay("CreatePairing", account, pairing(16<<10)), "OK")
	r.all("a larger keyring", s.everyWay("CreatePairing", account, pairing(16<<10+1)), "TOO_LARGE")

	for range 100 - 1 {
		r.device("ann")
	}
	invite := r.invite("ann")
	r.all("device 101", s.everyWay("Login", "", newHolder("", 0).login(invite, "ann")), "QUOTA")
	r.ok(second(r.a.Login(r.as(""), s.by.login(invite, "ann"))))
}

func TestHeavyASessionHasAThousandLinks(t *testing.T) {
	need.Heavy(t)
	s := onRedis(t, relay.Config{}).session()
	for range 1000 {
		s.link(relayv1.Role_ROLE_VIEW, time.Hour)
	}
	s.all("one more", s.everyWay("CreateLink", s.owner, s.newLink("")), "QUOTA")
}

func TestTheStorageQuotaPausesOneUsersHostsUntilThereIsRoom(t *testing.T) {
	const quota, each = 1 << 20, 16 << 10
	onBothStores(t, relay.Config{MaxStorage: quota}, func(r *rig) {
		old, log := r.session(), wiretest.History{Name: "large", Size: each}
		s := r.sessionOf(old.by)
		filler := old.host(r.a, 1)
		filler.store(log.Span(1, quota/each/2))
		filler.hangUp()

		h, head := s.host(r.a, 1), uint64(0)
		var err error
		for ; err == nil && head < quota/each; head++ {
			h.append(log.Span(head+1, head+1))
			h.beat(log.Cursor(head + 1))
			_, err = h.receive(func(answer *relayv1.HostResponse) bool { return answer.GetStored().GetSeq() > head })
		}
		r.refused(err, "QUOTA")
		equal(r, fmt.Sprint(head, " events are near the quota"), head >= quota/each*5/8 && head <= quota/each*5/8+quota/each/16+2, true)
		equal(r, "a live host's next step", relayv1.RefusalOf(err).GetAction(), relayv1.Refusal_ACTION_RETRY)
		equal(r, "the refusal names the way out", strings.Contains(err.Error(), "perch rm"), true)
		upload := s.hello(1, "first", 2, 0)
		upload.UploadOnly = true
		equal(r, "an upload's next step", relayv1.RefusalOf(second(s.dial(r.as(s.owner), r.b, upload))).GetAction(), relayv1.Refusal_ACTION_STOP)
		r.all("a command", s.everyWay("Send", s.owner, s.command("hello")), "QUOTA")
		s.watch(s.from(1)).expect(log, 1, head-1)
		r.sessionOf(r.device("bob")).host(r.a, 1).store(log.Span(1, 1))

		r.ok(second(r.b.DeleteSession(r.as(old.owner), &relayv1.DeleteSessionRequest{SessionId: old.id})))
		r.await("the host to be let back", func() bool {
			h, err = s.dial(r.as(s.owner), r.a, s.hello(1, "first", 3, 0))
			return err == nil
		})
		h.store(log.Span(head, head))
	})
}

func TestARunningSessionCanStillBeSteeredAtTheStorageQuota(t *testing.T) {
	const quota, each = 1 << 20, 16 << 10
	onBothStores(t, relay.Config{MaxStorage: quota}, func(r *rig) {
		ended, log := r.session(), wiretest.History{Name: "large", Size: each}
		s, fresh := r.sessionOf(ended.by), r.sessionOf(ended.by)
		ended.host(r.a, 1).hangUp()
		h, head := s.host(r.a, 1), uint64(quota/each+quota/each/16+1)
		for seq := range head {
			h.store(log.Span(seq+1, seq+1))
		}
		upload := s.hello(1, "first", 2, 0)
		upload.UploadOnly = true
		for _, n := range []*node{r.a, r.b} {
			r.refused(second(fresh.dial(r.as(fresh.owner), n, fresh.hello(1, "first", 1, 0))), "QUOTA")
			r.refused(second(s.dial(r.as(s.owner), n, upload)), "QUOTA")
			r.refused(second(n.Send(r.as(ended.owner), ended.command("for later"))), "QUOTA")
			r.refused(second(n.Send(r.as(s.owner), s.command(strings.Repeat("x", limits.Request)))), "QUOTA")
		}

		h = s.host(r.b, 3)
		r.ok(second(r.a.Send(r.as(s.owner), s.command("interrupt"))))
		equal(r, "the command", string(h.delivery().GetCommand().GetSealed().GetPayload()), "interrupt")
		h.store(log.Span(head+1, head+1))
		s.watch(s.from(head)).expect(log, head, head+1)
	})
}

func TestLinksAndCommandsCountASessionThatHasNoHost(t *testing.T) {
	onBothStores(t, relay.Config{MaxSessions: 2}, func(r *rig) {
		linked := r.session()
		prompted, third := r.sessionOf(linked.by), r.sessionOf(linked.by)
		linked.link(relayv1.Role_ROLE_VIEW, time.Hour)
		r.ok(second(r.a.Send(r.as(prompted.owner), prompted.command("waiting"))))
		r.refused(second(r.a.Send(r.as(third.owner), third.command("one too many"))), "QUOTA")
		r.refused(second(r.a.CreateLink(r.as(third.owner), third.newLink(""))), "QUOTA")
		prompted.host(r.b, 1).delivery()
		list, err := r.b.ListSessions(r.as(r.token(linked.by)), &relayv1.ListSessionsRequest{})
		r.ok(err)
		equal(r, "the sessions listed", len(list.GetSessions()), 1)
	})
}

func TestSilentAndSlowConnectionsAreCutButASlowCommandIsNot(t *testing.T) {
	r := onDisk(t, relay.Config{})
	s := r.session()
	bystanders, h := s.watchEveryWay(s.from(1)), s.host(r.a, 1)

	body, rest := io.Pipe()
	sent, command := make(chan error), wire.Marshal(s.command("slow"))
	go func() { sent <- second(r.post("http://"+r.a.addr+servicePath+"Send", "proto", s.owner, body)) }()
	rest.Write(command[:10])
	slowCall, err := r.a.conn.NewStream(r.as(s.owner), &grpc.StreamDesc{ClientStreams: true}, servicePath+"Send")
	r.ok(err)

	var waits sync.WaitGroup
	post := func(path string) string {
		return "POST " + path + " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 100\r\n\r\n{"
	}
	upgrade := func(path string) string {
		return "GET " + path + " HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
			"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
	}
	var endless bytes.Buffer
	ws.WriteHeader(&endless, ws.Header{Fin: true, OpCode: ws.OpBinary, Masked: true, Length: 1 << 40})
	for start, answer := range map[string]string{
		"": "", "PRI * HTTP/2.0\r\n": "", "GET / HTTP/1.1\r\nHost:": "",
		post(servicePath + "Login"): "too long to arrive", post("/sse/watch"): "too long to arrive", post(servicePath + "Send"): "needs a token",
		upgrade("/ws/watch"): "too long to arrive", upgrade("/ws/watch") + endless.String(): "too long to arrive", upgrade("/ws/grpc"): "101",
	} {
		conn, err := net.Dial("tcp", r.a.addr)
		r.ok(err)
		conn.SetDeadline(time.Now().Add(process.Patience))
		io.WriteString(conn, start)
		waits.Go(func() {
			defer conn.Close()
			if got, err := io.ReadAll(conn); os.IsTimeout(err) || !strings.Contains(string(got), answer) {
				r.Errorf("%q got %q (%v), want %q and the end", start, got, err, answer)
			}
		})
	}
	inside, err := r.tunnel(r.a)
	r.ok(err)
	for _, n := range []*node{r.a, inside} {
		for _, method := range []string{
			servicePath + "Login", servicePath + "Watch", servicePath + "Host",
			"/grpc.health.v1.Health/Check", "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
		} {
			stream, err := n.conn.NewStream(r.as(s.owner), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
			r.ok(err)
			waits.Go(func() {
				err := stream.RecvMsg(&emptypb.Empty{})
				cut := relayv1.RefusalOf(err).GetAction() == relayv1.Refusal_ACTION_RETRY
				if !strings.HasPrefix(method, servicePath) {
					cut = status.Code(err) == codes.Canceled
				}
				if !cut {
					r.Errorf("%s with no request gave %v", method, err)
				}
			})
		}
	}
	response, _ := r.fetch(http.MethodGet, "http://"+r.a.addr+"/", nil, "X-Large", strings.Repeat("x", limits.Request+8<<10))
	equal(r, "the status for large headers", response.StatusCode, http.StatusRequestHeaderFieldsTooLarge)
	waits.Wait()

	rest.Write(command[10:])
	rest.Close()
	r.ok(<-sent)
	r.ok(slowCall.SendMsg(s.command("slow")))
	r.ok(slowCall.CloseSend())
	r.ok(slowCall.RecvMsg(&relayv1.SendResponse{}))
	h.store(story.Span(1, 1))
	bystanders.expect(story, 1, 1)
}
