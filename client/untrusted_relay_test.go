package client_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"uuid"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A laxRelay checks nothing, and hands its host and its viewer whatever the test gives it.
type laxRelay struct {
	relayv1.UnimplementedRelayServiceServer
	deliveries chan *relayv1.Delivery
	frames     chan *relayv1.WatchResponse
	hosts      atomic.Int32
}

func (*laxRelay) IssueToken(context.Context, *relayv1.IssueTokenRequest) (*relayv1.IssueTokenResponse, error) {
	return &relayv1.IssueTokenResponse{Token: "any", TtlMs: 3_600_000}, nil
}

func (r *laxRelay) Host(stream relayv1.RelayService_HostServer) error {
	r.hosts.Add(1)
	defer r.hosts.Add(-1)
	stored := make(chan uint64)
	go func() {
		defer close(stored)
		for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
			if events := request.GetAppend().GetEvents(); len(events) > 0 {
				select {
				case stored <- events[len(events)-1].GetSeq():
				case <-stream.Context().Done():
				}
			}
		}
	}()
	next := &relayv1.HostResponse{Body: &relayv1.HostResponse_Welcome{Welcome: &relayv1.Welcome{HeartbeatMs: 600_000}}}
	for stream.Send(next) == nil {
		select {
		case delivery := <-r.deliveries:
			next = &relayv1.HostResponse{Body: &relayv1.HostResponse_Delivery{Delivery: delivery}}
		case seq, open := <-stored:
			if !open {
				return nil
			}
			next = &relayv1.HostResponse{Body: &relayv1.HostResponse_Stored{Stored: &relayv1.Stored{Seq: seq}}}
		}
	}
	return nil
}

func (r *laxRelay) Watch(_ *relayv1.WatchRequest, stream relayv1.RelayService_WatchServer) error {
	for {
		select {
		case frame := <-r.frames:
			stream.Send(frame)
		case <-stream.Context().Done():
			return nil
		}
	}
}

func newLaxStage(t *testing.T) (*stage, *laxRelay) {
	t.Parallel()
	lax := &laxRelay{deliveries: make(chan *relayv1.Delivery, 32), frames: make(chan *relayv1.WatchResponse, 32)}
	server, listener := grpc.NewServer(), must(net.Listen("tcp", "127.0.0.1:0"))
	relayv1.RegisterRelayServiceServer(server, lax)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	s := &stage{T: t, home: t.TempDir(), folder: t.TempDir()}
	s.client = s.open(s.home)
	must(0, home.Home(s.home).SaveLogin(home.NewDevice("http://"+listener.Addr().String())))
	return s, lax
}

func TestADraftThatComesAfterItsEndIsNotShown(t *testing.T) {
	s, lax := newLaxStage(t)
	session := must(s.client.NewSessionID())
	key := must(home.Home(s.home).Keys())[0].ReadKey(session)
	event := func(seq uint64, event *sessionv1.Event) {
		id := uuid.New()
		lax.frames <- &relayv1.WatchResponse{Events: []*relayv1.Event{{Seq: seq, Id: id[:], Sealed: key.Seal(seal.Event(seq, id.String()), must(proto.Marshal(event)))}}}
	}
	draft := func(after uint64, parent, text string) {
		body := must(proto.Marshal(&sessionv1.Draft{ParentId: parent, Offset: 1 << 20, Text: text}))
		lax.frames <- &relayv1.WatchResponse{Notice: &relayv1.WatchResponse_Draft{Draft: &relayv1.Draft{AfterSeq: after, Sealed: key.Seal(seal.Draft(after), body)}}}
	}
	lax.frames <- &relayv1.WatchResponse{Notice: &relayv1.WatchResponse_Opened{Opened: &relayv1.Opened{HeartbeatMs: 600_000}}}
	event(1, &sessionv1.Event{Body: &sessionv1.Event_TurnEnd{TurnEnd: &sessionv1.TurnEnd{}}})
	draft(0, "", "ended with its turn, ")
	draft(0, "task", "a subagent's, ")
	draft(1, "", "the next turn's, ")
	event(2, &sessionv1.Event{Body: &sessionv1.Event_End{End: &sessionv1.End{}}})
	draft(1, "task", "ended with its agent, ")
	draft(2, "", "the next run's")
	v := s.watch(session, client.WatchOptions{From: 1})
	s.await("the last draft", func() bool { return strings.HasSuffix(v.drafted(), "run's") })
	if got := v.drafted(); got != "a subagent's, the next turn's, the next run's" {
		t.Errorf("the viewer was shown %q", got)
	}
}

func TestTheHostTrustsNoRelayWithCommands(t *testing.T) {
	s, lax := newLaxStage(t)
	p, account := s.host(), must(home.Home(s.home).Keys())[0]
	session := p.host.ID()

	newLink := func(role relayv1.Role, life time.Duration) *relayv1.Sender {
		return &relayv1.Sender{Id: ids.Credential(ids.NewSecret()), Role: role, Name: "grace", ExpiresUnix: time.Now().Add(life).Unix()}
	}
	sealed := func(key *seal.Key, as *relayv1.Sender, command *sessionv1.Command) *relayv1.Command {
		id := uuid.New().String()
		return &relayv1.Command{Id: id, Sender: as, Sealed: key.Seal(seal.Command(id), must(proto.Marshal(command)))}
	}
	from := func(sender *relayv1.Sender, command *sessionv1.Command) *relayv1.Command {
		return sealed(account.ControlKey(session, sender), sender, command)
	}
	changed := func(command *relayv1.Command, change func(*relayv1.Command)) *relayv1.Command {
		command = proto.CloneOf(command)
		change(command)
		return command
	}
	deliver := func(commands ...*relayv1.Command) {
		for _, command := range commands {
			lax.deliveries <- &relayv1.Delivery{Id: uuid.New().String(), Command: command}
		}
	}
	guest, revoked := newLink(relayv1.Role_ROLE_PROMPT, time.Hour), newLink(relayv1.Role_ROLE_OWNER, time.Hour)
	expired := from(newLink(relayv1.Role_ROLE_OWNER, -time.Minute), prompt("expired"))
	genuine := from(guest, prompt("genuine"))

	request, decided := permission("rm -r build"), make(chan *sessionv1.Resolution, 1)
	p.Request("", request, func(resolution *sessionv1.Resolution) error { decided <- resolution; return nil })
	allow := from(guest, &sessionv1.Command{Body: &sessionv1.Command_Answer{Answer: &sessionv1.Answer{RequestId: request.GetId(), OptionId: "allow", Digest: client.Digest(request)}}})
	unreadable := []*relayv1.Command{
		sealed(account.ReadKey(session), guest, prompt("with a view link's key")),
		sealed(seal.NewAccount().ControlKey(session, guest), guest, prompt("with another account's key")),
		sealed(account.ControlKey(account.NewSession(), guest), guest, prompt("for another session")),
		changed(genuine, func(c *relayv1.Command) { c.Id = uuid.New().String() }),
		changed(from(guest, prompt("damaged")), func(c *relayv1.Command) { c.Sealed.Payload[20] ^= 1 }),
		changed(from(guest, prompt("renamed")), func(c *relayv1.Command) { c.Sender.Name = "ada" }),
		changed(allow, func(c *relayv1.Command) { c.Sender.Role = relayv1.Role_ROLE_OWNER }),
		changed(expired, func(c *relayv1.Command) { c.Sender.ExpiresUnix = 0 }),
		changed(from(revoked, prompt("under a new id")), func(c *relayv1.Command) { c.Sender.Id = guest.GetId() }),
	}
	lax.deliveries <- &relayv1.Delivery{Id: "revocation", RevokedId: revoked.GetId()}
	deliver(unreadable...)
	deliver(genuine, genuine, allow, expired, from(guest, prompt(strings.Repeat("x ", limits.Command/2))), from(revoked, prompt("revoked")), from(guest, prompt("last")))
	s.await("the last prompt", func() bool { return slices.Contains(p.heard(), "last") })
	if got := p.heard(); !slices.Equal(got, []string{"genuine", "last"}) || len(decided) > 0 || p.host.Unreadable() != len(unreadable) {
		t.Errorf("the agent heard %q and %d decisions; %d commands were unreadable", got, len(decided), p.host.Unreadable())
	}

	s.finish(p)
	s.await("the old stream to stop taking deliveries", func() bool { return lax.hosts.Load() == 0 })
	p = s.hostOn(s.client, client.HostOptions{Continue: true})
	deliver(genuine, from(revoked, prompt("revoked, after a restart")), from(guest, prompt("last")))
	s.await("the last prompt", func() bool { return slices.Contains(p.heard(), "last") })
	if got := p.heard(); len(got) != 1 {
		t.Errorf("after a restart the agent heard %q", got)
	}
}

func TestARevokedLinksQueuedPromptNeverRuns(t *testing.T) {
	s := newStage(t)
	p := s.host()
	p.Describe(func(agent *sessionv1.Agent) {
		agent.Capabilities = []sessionv1.Capability{sessionv1.Capability_CAPABILITY_PROMPT}
	})
	p.StartTurn()
	link := s.share(p, relayv1.Role_ROLE_PROMPT)
	must(s.watch(link.URL, client.WatchOptions{}).Prompt(s.ctx(), "the guest's"))
	must(s.watch(p.host.ID(), client.WatchOptions{}).Prompt(s.ctx(), "the owner's"))
	must(must(s.client.Resolve(s.ctx(), p.host.ID())).Unshare(s.ctx(), link.ID))
	s.await("the host to hear of it", func() bool {
		_, err := os.Stat(filepath.Join(s.home, "sessions", p.host.ID(), "revoked.json"))
		return err == nil
	})
	p.EndTurn(sessionv1.TurnEnd_REASON_DONE, "")
	s.await("a prompt", func() bool { return len(p.heard()) > 0 })
	if got := p.heard(); got[0] != "the owner's" {
		t.Errorf("the agent heard %q", got)
	}
}

func TestARevocationWhoseAnswerIsLostStillNamesItsLink(t *testing.T) {
	s := newStage(t)
	remote := must(s.client.Resolve(s.ctx(), s.host().host.ID()))
	link := must(remote.Share(s.ctx(), client.ShareOptions{}))
	dropped := s.proxy.DropReply(link.ID)
	if revoked := must(remote.Unshare(s.ctx(), link.ID)); len(revoked) != 1 || revoked[0] != link.ID {
		t.Errorf("revoked %q, want %s", revoked, link.ID)
	}
	select {
	case <-dropped:
	default:
		t.Error("no answer was lost")
	}
}
