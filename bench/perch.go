package main

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// perchSetup varies the default: the real binary on Redis, with WebSocket viewers.
type perchSetup struct{ grpcViewers, embedded, twoNodes, tls bool }

// perchRelay speaks the relay's protocol directly, with payloads that stand in
// for sealed ones, so that every system carries the same bytes.
type perchRelay struct {
	*trial
	setup                perchSetup
	hostNode, viewerNode string
	ids, tokens          []string
	trust                *tls.Config // nil without TLS
}

func (s perchSetup) start(t *trial) (_ deployment, err error) {
	p := &perchRelay{trial: t, setup: s}
	store := []string{"--data", t.Dir}
	if !s.embedded {
		redis, err := t.StartRedis()
		if err != nil {
			return nil, err
		}
		store = []string{"--redis", "redis://" + redis}
	}
	env := append(os.Environ(), "PERCH_HOME="+t.Dir, "PERCH_SIGNING_KEY="+base64.StdEncoding.EncodeToString(ids.Random(32)))
	perch := func(args ...string) *exec.Cmd {
		cmd := exec.Command(t.binary, append(args, store...)...)
		cmd.Env = env
		return cmd
	}
	if s.tls {
		var variables []string
		if p.trust, variables, err = certify(t.Dir); err != nil {
			return nil, err
		}
		env = append(env, variables...)
	}
	node := func(address string) *exec.Cmd {
		return perch("relay", "--listen", address, "--admin-listen", "127.0.0.1:0")
	}
	p.hostNode, err = t.Start(node)
	if p.viewerNode = p.hostNode; s.twoNodes && err == nil {
		p.viewerNode, err = t.Start(node)
	}
	if err != nil {
		return nil, err
	}
	api, err := p.dial(p.ctx, p.hostNode)
	if err != nil {
		return nil, err
	}
	// A team: each user has a few sessions.
	const sessionsEach = 20
	secret := ""
	for i := range t.sessions {
		if i%sessionsEach == 0 {
			secret = ids.NewSecret()
			link, err := perch("relay", "invite", "user-"+ids.Credential(secret), "--public-url", "http://"+p.hostNode).Output()
			_, invite, _ := strings.Cut(strings.TrimSpace(string(link)), "#")
			if err == nil {
				_, err = api.Login(t.ctx, &relayv1.LoginRequest{Invite: invite, DeviceId: ids.Credential(secret), DeviceName: "bench", KeyFingerprint: ids.Random(16)})
			}
			if err != nil {
				return nil, err
			}
		}
		claim := ids.Random(32)
		id := ids.Session(ids.Random(ids.NonceSize), claim)
		issued, err := api.IssueToken(t.ctx, &relayv1.IssueTokenRequest{Secret: secret, SessionId: id, Claim: claim})
		if err != nil {
			return nil, err
		}
		p.ids, p.tokens = append(p.ids, id), append(p.tokens, issued.GetToken())
	}
	return p, nil
}

func (p *perchRelay) dial(ctx context.Context, node string) (relayv1.RelayServiceClient, error) {
	security := insecure.NewCredentials()
	if p.trust != nil {
		security = credentials.NewTLS(p.trust)
	}
	conn, err := grpc.NewClient("passthrough:///"+node, grpc.WithTransportCredentials(security),
		grpc.WithStaticStreamWindowSize(limits.StreamWindow), grpc.WithStaticConnWindowSize(limits.ConnWindow))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return relayv1.NewRelayServiceClient(conn), nil
}

func (p *perchRelay) as(session int) context.Context {
	return metadata.AppendToOutgoingContext(p.ctx, "authorization", "Bearer "+p.tokens[session])
}

func (p *perchRelay) write(session int) (func(...[]byte) error, error) {
	api, err := p.dial(p.ctx, p.hostNode)
	if err != nil {
		return nil, err
	}
	stream, err := api.Host(p.as(session))
	if err != nil {
		return nil, err
	}
	hello := &relayv1.HostHello{
		Protocol: &relayv1.Protocol{Version: relayv1.Version}, SessionId: p.ids[session], Epoch: &relayv1.Epoch{Run: 1, RunId: "bench", Attempt: 1},
	}
	receive := func() error {
		response, err := stream.Recv()
		if response.GetResend() != nil {
			return errors.New("the relay lost events")
		}
		return err
	}
	if err := errors.Join(stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Hello{Hello: hello}}), receive()); err != nil {
		return nil, err
	}
	p.readLoop(p.ctx, "host", receive)

	var mu sync.Mutex
	head := &relayv1.Cursor{}
	// Real hosts connect at different times, so they beat apart.
	wait := limits.Heartbeat * time.Duration(1+session) / time.Duration(p.sessions)
	p.readLoop(p.ctx, "heartbeat", func() error {
		time.Sleep(wait)
		wait = limits.Heartbeat
		mu.Lock()
		defer mu.Unlock()
		return stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Heartbeat{Heartbeat: &relayv1.HostHeartbeat{Head: head}}})
	})
	return func(events ...[]byte) error {
		mu.Lock()
		defer mu.Unlock()
		batch := &relayv1.Append{PreviousId: head.GetId()}
		for _, event := range events {
			head = &relayv1.Cursor{Seq: head.GetSeq() + 1, Id: ids.Random(16)}
			sealed := &relayv1.Sealed{Suite: relayv1.Suite_SUITE_AES_256_GCM, KeyId: 1, Payload: event}
			batch.Events = append(batch.Events, &relayv1.Event{Seq: head.GetSeq(), Id: head.GetId(), Sealed: sealed})
		}
		return stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Append{Append: batch}})
	}, nil
}

func (p *perchRelay) view(ctx context.Context, session int, onEvent func([]byte)) error {
	request := &relayv1.WatchRequest{Protocol: &relayv1.Protocol{Version: relayv1.Version}, SessionId: p.ids[session]}
	watch := p.watchSocket
	if p.setup.grpcViewers {
		watch = p.watchGRPC
	}
	receive, err := watch(ctx, session, request, onEvent)
	if err != nil {
		return err
	}
	if err := receive(); err != nil {
		return err
	}
	p.readLoop(ctx, "viewer", receive)
	return nil
}

func (p *perchRelay) watchGRPC(ctx context.Context, session int, request *relayv1.WatchRequest, onEvent func([]byte)) (receive func() error, err error) {
	api, err := p.dial(ctx, p.viewerNode)
	if err != nil {
		return nil, err
	}
	stream, err := api.Watch(p.as(session), request)
	return func() error {
		frame, err := stream.Recv()
		for _, event := range frame.GetEvents() {
			onEvent(event.GetSealed().GetPayload())
		}
		return err
	}, err
}

func (p *perchRelay) watchSocket(ctx context.Context, session int, request *relayv1.WatchRequest, onEvent func([]byte)) (receive func() error, err error) {
	scheme, options := "ws://", &websocket.DialOptions{}
	if p.trust != nil {
		scheme, options.HTTPClient = "wss://", &http.Client{Transport: &http.Transport{TLSClientConfig: p.trust}}
	}
	s, err := dialSocket(ctx, scheme+p.viewerNode+"/ws/watch", options)
	if err != nil {
		return nil, err
	}
	hello, err := proto.Marshal(&relayv1.SocketHello{Token: p.tokens[session], Watch: request})
	return func() error {
		// Frames are not decoded whole, which would cost a crowd more than it costs the relay.
		const events, sealed, payload, refusal = 1, 3, 3, 6
		frame, err := s.read()
		eachAt(frame, onEvent, events, sealed, payload)
		eachAt(frame, func(encoded []byte) { err = fmt.Errorf("refused: %q", encoded) }, refusal)
		return err
	}, errors.Join(err, s.send(hello))
}

// eachAt calls found with each value at a path of field numbers in a message.
func eachAt(message []byte, found func([]byte), path ...protowire.Number) {
	if len(path) == 0 {
		found(message)
		return
	}
	for {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return
		}
		if number == path[0] {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			eachAt(value, found, path[1:]...)
		}
		message = message[size:]
	}
}
