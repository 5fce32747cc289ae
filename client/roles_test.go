package client_test

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
	"uuid"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/seal"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
	"github.com/perch/perch/relay"
)

// A bareLink sends whatever it is told to, with none of the SDK's own checks.
type bareLink struct {
	link.Session
	relay *conn.Relay
	via   conn.Transport
}

const connect conn.Transport = "Connect"

// send returns false if the relay forbids a command, and otherwise the host's
// first word on it, which is nil for the answer to a query.
func (b bareLink) send(s *stage, command *sessionv1.Command) (_ *sessionv1.Receipt, forwarded bool) {
	id, viewer, key := uuid.New().String(), uuid.New().String(), cmp.Or(b.Control, b.Read)
	request := &relayv1.SendRequest{SessionId: b.ID, Command: &relayv1.Command{Id: id, ViewerId: viewer, Sealed: key.Seal(seal.Command(id), must(proto.Marshal(command)))}}
	var reply sessionv1.Reply
	used, err := b.relay.Try(s.ctx(), func(ctx context.Context, api relayv1.RelayServiceClient) error {
		stream, err := api.Watch(ctx, &relayv1.WatchRequest{
			Protocol: &relayv1.Protocol{Version: relayv1.Version}, SessionId: b.ID, ViewerId: viewer, Start: &relayv1.WatchRequest_Tail{Tail: 1},
		})
		if err == nil {
			_, err = stream.Recv()
		}
		if err != nil {
			return err
		}
		if b.via == connect {
			forwarded = b.post(ctx, s, request)
		} else if _, err = api.Send(ctx, request); conn.Because(err, relayv1.Refusal_REASON_FORBIDDEN) {
			return nil
		} else {
			forwarded = true
		}
		for forwarded && err == nil && reply.GetBody() == nil {
			var frame *relayv1.WatchResponse
			if frame, err = stream.Recv(); frame.GetReply() != nil {
				err = proto.Unmarshal(must(key.Open(seal.Reply(id), frame.GetReply().GetSealed())), &reply)
			}
			for _, envelope := range frame.GetEvents() {
				var event sessionv1.Event
				place := seal.Event(envelope.GetSeq(), uuid.UUID(envelope.GetId()).String())
				if must(0, proto.Unmarshal(must(b.Read.Open(place, envelope.GetSealed())), &event)); event.GetReceipt().GetCommandId() == id {
					reply.Body = &sessionv1.Reply_Receipt{Receipt: event.GetReceipt()}
				}
			}
		}
		return err
	})
	if err != nil || b.via == conn.Tunnel && used != conn.Tunnel {
		s.Fatalf("sent by %s: %v", used, err)
	}
	return reply.GetReceipt(), forwarded
}

// post sends a command as a browser does.
func (b bareLink) post(ctx context.Context, s *stage, request *relayv1.SendRequest) (forwarded bool) {
	post := must(http.NewRequestWithContext(ctx, http.MethodPost, b.Relay+relayv1.RelayService_Send_FullMethodName, bytes.NewReader(must(proto.Marshal(request)))))
	headers, _ := metadata.FromOutgoingContext(ctx)
	post.Header, post.Close = http.Header{"Authorization": headers.Get("authorization"), "Content-Type": {"application/proto"}}, true
	response := must(http.DefaultClient.Do(post))
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusForbidden {
		s.Fatalf("%s: %s", response.Status, must(io.ReadAll(response.Body)))
	}
	return response.StatusCode == http.StatusOK
}

// emptyCommand returns a command whose body is a field's zero value.
func emptyCommand(field protoreflect.FieldDescriptor) *sessionv1.Command {
	command := &sessionv1.Command{}
	command.ProtoReflect().Mutable(field)
	return command
}

func TestEveryRoleAgainstEveryCommandOnEveryTransport(t *testing.T) {
	const view, prompter, approver, owner = relayv1.Role_ROLE_VIEW, relayv1.Role_ROLE_PROMPT, relayv1.Role_ROLE_APPROVE, relayv1.Role_ROLE_OWNER
	needs := map[protoreflect.Name]relayv1.Role{
		"prompt": prompter, "withdraw": prompter, "interrupt": prompter, "initialize": prompter, "whole_event": prompter,
		"answer": approver, "working_diff": approver,
		"set_model": owner, "set_permission_mode": owner, "set_max_thinking_tokens": owner,
		"start_session": owner, "stop_session": owner, "resume_session": owner,
	}
	bodies := new(sessionv1.Command).ProtoReflect().Descriptor().Oneofs().ByName("body").Fields()
	if bodies.Len() != len(needs) {
		t.Fatal("the table lacks a command")
	}
	for _, via := range []conn.Transport{conn.Direct, conn.Tunnel, connect} {
		t.Run(string(via), func(t *testing.T) {
			// A bare link asks only once, so the host must not take a stall for a lost relay.
			s := newStage(t, func(c *relay.Config) { c.Heartbeat = time.Minute })
			address := s.proxy.URL()
			if via == conn.Tunnel {
				// It speaks only HTTP/1.1.
				front := httptest.NewServer(httputil.NewSingleHostReverseProxy(must(url.Parse(address))))
				t.Cleanup(front.Close)
				address = front.URL
			}
			for _, outboundOnly := range []bool{false, true} {
				p := s.hostOn(s.client, client.HostOptions{OutboundOnly: outboundOnly})
				s.awaitConnected(p)
				var prompted []string
				for role := view; role <= owner; role++ {
					b := bareLink{Session: must(link.ParseSession(s.share(p, role).URL)), via: via}
					b.relay = &conn.Relay{
						Endpoint: conn.Endpoint{URL: address, RoutesDir: t.TempDir()}, Session: b.ID, BackOffDir: t.TempDir(),
						Secret: func() (string, error) { return b.Secret, nil },
					}
					for i := range bodies.Len() {
						name, command := bodies.Get(i).Name(), emptyCommand(bodies.Get(i))
						if name == "prompt" {
							command = prompt(role.String())
						}
						want := "judged on its merits"
						switch {
						case role == view:
							want = "not forwarded"
						case outboundOnly && name != "initialize":
							want = "OUTBOUND_ONLY"
						case role < needs[name]:
							want = "FORBIDDEN"
						case name == "prompt":
							prompted = append(prompted, role.String())
						}
						receipt, forwarded := b.send(s, command)
						got := strings.TrimPrefix(receipt.GetReason().String(), "REASON_")
						if !forwarded {
							got = "not forwarded"
						} else if got != "FORBIDDEN" && got != "OUTBOUND_ONLY" {
							got = "judged on its merits"
						}
						if got != want {
							t.Errorf("%v sent %s, outbound-only %v: %s, want %s", role, name, outboundOnly, got, want)
						}
					}
				}
				s.await("the allowed prompts alone", func() bool { return slices.Equal(p.heard(), prompted) })
			}
		})
	}
}
