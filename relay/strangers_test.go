package relay_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/testkit/need"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/service"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	requestsCut       = `perch_drops_total{reason="too_many_unfinished_requests"}`
	lateRoom, surplus = 16, 8
)

// begin starts a gRPC call, whose request is sent by finish.
func (r *rig) begin(n *node, call, token, address string, request proto.Message) (finish func() error) {
	n, ctx := r.withHeaders(n, token, []string{"X-Forwarded-For", address})
	stream, err := n.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, servicePath+call)
	r.ok(err)
	began := time.Now()
	return func() error {
		stream.SendMsg(request)
		stream.CloseSend()
		err := stream.RecvMsg(&emptypb.Empty{})
		// A busy machine can run into the limit on time, which is another one.
		if time.Since(began) > service.HelloWait && strings.Contains(relayv1.RefusalOf(err).GetMessage(), "too long to arrive") {
			return nil
		}
		return err
	}
}

func TestACallerWhoMaySendNoCommandHasFewLateCallsForEachAddress(t *testing.T) {
	r := onDisk(t, relay.Config{TrustedProxies: []string{"127.0.0.1"}})
	s := r.session()
	viewer := r.token(s.link(relayv1.Role_ROLE_VIEW, time.Hour))
	inside, err := r.tunnel(r.a, "X-Forwarded-For", "192.0.2.1")
	r.ok(err)
	// An open stream has arrived, so an audience is not counted.
	var open audience
	for range lateRoom + surplus {
		open = append(open, s.watchAs(viewer, watchGRPC, inside, s.from(1)))
	}
	issue, history := &relayv1.IssueTokenRequest{Secret: s.by.secret}, &relayv1.HistoryRequest{SessionId: s.id}
	spared := []func() error{r.begin(r.a, "History", viewer, "192.0.2.2", history), r.begin(r.a, "History", s.owner, "192.0.2.1", history)}
	var late []func() error
	for range (lateRoom + surplus) / 4 {
		late = append(late,
			r.begin(r.a, "IssueToken", "", "192.0.2.1", issue), r.begin(inside, "IssueToken", "mistyped", "192.0.2.3", issue),
			r.begin(r.a, "History", viewer, "192.0.2.1", history), r.begin(inside, "Watch", viewer, "192.0.2.3", s.from(1)))
	}
	r.expectExtraCut(late, spared)
	s.host(r.a, 1).store(story.Span(1, 1))
	open.expect(story, 1, 1)
	// The refusal does not wait for the command.
	stream, err := r.a.conn.NewStream(r.as(viewer), &grpc.StreamDesc{ClientStreams: true}, servicePath+"Send")
	r.ok(err)
	r.refused(stream.RecvMsg(&emptypb.Empty{}), "FORBIDDEN")
}

func (r *rig) expectExtraCut(late, spared []func() error) {
	r.Helper()
	r.await("the extra calls to be cut", func() bool { return r.a.metric(requestsCut) >= surplus })
	outcomes := map[string]int{}
	for _, finish := range late {
		outcomes[outcome(finish())]++
	}
	equal(r, "the calls answered", outcomes["OK"], lateRoom)
	equal(r, "the calls told to retry", outcomes["BUSY"], surplus)
	for _, finish := range spared {
		r.ok(finish())
	}
}

func TestALinkHasFewLateCommandsFromAllAddressesAndTransports(t *testing.T) {
	r := onDisk(t, relay.Config{TrustedProxies: []string{"127.0.0.1"}})
	s := r.session()
	guest := r.token(s.link(relayv1.Role_ROLE_PROMPT, time.Hour))
	inside, err := r.tunnel(r.a, "X-Forwarded-For", "192.0.2.3")
	r.ok(err)
	post := func() func() error {
		// Only the body's end is held back.
		rest, hold := io.Pipe()
		sent, body := make(chan error, 1), io.MultiReader(bytes.NewReader(wire.Marshal(s.command("slow"))), rest)
		go func() { sent <- second(r.post("http://"+r.a.addr+servicePath+"Send", "proto", guest, body)) }()
		r.Cleanup(func() { hold.Close() })
		return func() error {
			hold.Close()
			return <-sent
		}
	}
	spared := []func() error{r.begin(r.a, "Send", s.owner, "192.0.2.1", s.command("slow"))}
	var late []func() error
	for range (lateRoom + surplus) / 3 {
		late = append(late, post(), r.begin(r.a, "Send", guest, "192.0.2.1", s.command("slow")), r.begin(inside, "Send", guest, "192.0.2.3", s.command("slow")))
	}
	r.expectExtraCut(late, spared)
}

// It measures the heap, so nothing runs beside it.
func TestHeavyHalfSentMessagesHoldLittleMemory(t *testing.T) {
	need.Heavy(t)
	const calls, sent = 100, 4 << 20
	// A gRPC message starts with a flag and its length.
	half := append(binary.BigEndian.AppendUint32([]byte{0}, limits.Command), make([]byte, sent)...)
	for call, role := range map[string]relayv1.Role{"History": relayv1.Role_ROLE_VIEW, "Send": relayv1.Role_ROLE_PROMPT} {
		t.Run(call, func(t *testing.T) {
			r := newRig(t, relay.Config{DataDir: t.TempDir()})
			r.a = r.start(r.config)
			r.b = r.a
			s, client := r.session(), &http.Transport{Protocols: &http.Protocols{}}
			client.Protocols.SetUnencryptedHTTP2(true)
			r.Cleanup(client.CloseIdleConnections)
			token, before := r.token(s.link(role, time.Hour)), heap()
			var senders, answers sync.WaitGroup
			r.Cleanup(answers.Wait)
			for range calls {
				body, hold := io.Pipe()
				r.Cleanup(func() { hold.Close() })
				request, err := http.NewRequestWithContext(r.as(""), http.MethodPost, "http://"+r.a.addr+servicePath+call, body)
				r.ok(err)
				request.Header = headerOf([]string{"Content-Type", "application/grpc", "Authorization", "Bearer " + token})
				senders.Go(func() { hold.Write(half) })
				answers.Go(func() {
					if response, err := client.RoundTrip(request); err == nil {
						response.Body.Close()
					}
				})
			}
			senders.Wait()
			r.await("all but a few to be cut", func() bool { return r.a.metric(requestsCut) >= calls-lateRoom })
			r.await("their memory to be free", func() bool { return heap()-before < 2*lateRoom*sent })
			t.Logf("%d calls hold %d MiB", calls, (heap()-before)>>20)
			r.all("the owner's command", s.everyWay("Send", s.owner, s.command("hello")), "OK")
		})
	}
}

func TestHeavyAnAudienceThatArrivesAtOnceIsNotTakenForLate(t *testing.T) {
	need.Heavy(t)
	const viewers, connections = 10_000, 500
	r := onDisk(t, relay.Config{})
	s := r.session()
	ctx := r.as(r.token(s.link(relayv1.Role_ROLE_VIEW, time.Hour)))
	var clients []*node
	for i := range connections {
		clients = append(clients, r.via(r.a, r.a.addr))
		r.ok(second(clients[i].DescribeRelay(ctx, &relayv1.DescribeRelayRequest{})))
	}
	var arrivals sync.WaitGroup
	for i := range viewers {
		arrivals.Go(func() {
			for again := true; again; {
				stream, err := clients[i%connections].Watch(ctx, s.from(1))
				if err == nil {
					_, err = stream.Recv()
				}
				again = outcome(err) == "BUSY"
			}
		})
	}
	arrivals.Wait()
	equal(r, "the streams open", r.a.Streams(), viewers)
	// A starved client can really be late.
	if cut := r.a.metric(requestsCut); cut > viewers/100 {
		r.Errorf("%v viewers had to try again", cut)
	}
}
