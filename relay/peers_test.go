package relay_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
	"uuid"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/store/storetest"
	"github.com/perch/perch/relay/internal/wire"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

func version() *relayv1.Protocol { return &relayv1.Protocol{Version: relayv1.Version} }

func sealed(text string) *relayv1.Sealed { return &relayv1.Sealed{Payload: []byte(text)} }

// A host is one connection, driven by the test.
type host struct {
	*session
	stream  relayv1.RelayService_HostClient
	welcome *relayv1.Welcome
	sending sync.Mutex
	skipped []*relayv1.HostResponse
}

func (s *session) hello(run uint64, runID string, attempt, start uint64) *relayv1.HostHello {
	return &relayv1.HostHello{Protocol: version(), SessionId: s.id, RunStartSeq: start, Epoch: &relayv1.Epoch{Run: run, RunId: runID, Attempt: attempt}}
}

func (s *session) dial(ctx context.Context, n *node, hello *relayv1.HostHello) (*host, error) {
	stream, err := n.Host(ctx)
	if err != nil {
		return nil, err
	}
	h := &host{session: s, stream: stream}
	h.send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Hello{Hello: hello}})
	first, err := stream.Recv()
	h.welcome = first.GetWelcome()
	return h, err
}

// host connects as an attempt of the first run. If the relay's heartbeat is
// quick, empty messages keep the stream alive.
func (s *session) host(n *node, attempt uint64) *host {
	s.Helper()
	h, err := s.dial(s.as(s.owner), n, s.hello(1, "first", attempt, 0))
	s.ok(err)
	storetest.AwaitSubscribed(s, n.Service().Store, store.ToHost(s.id))
	var beating sync.WaitGroup
	s.Cleanup(beating.Wait)
	beating.Go(func() {
		for tick := time.Tick(s.config.Heartbeat / 10); ; h.send(&relayv1.HostRequest{}) {
			select {
			case <-tick:
			case <-h.stream.Context().Done():
				return
			}
		}
	})
	return h
}

// send leaves any error for the next receive.
func (h *host) send(request *relayv1.HostRequest) {
	h.sending.Lock()
	defer h.sending.Unlock()
	h.stream.Send(request)
}

func (h *host) append(a *relayv1.Append) { h.send(wiretest.Request(a)) }

func (h *host) beat(at wire.Cursor) {
	h.send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Heartbeat{Heartbeat: &relayv1.HostHeartbeat{Head: at.Proto()}}})
}

func (h *host) draft(after uint64, text string) {
	h.send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Draft{Draft: &relayv1.Draft{AfterSeq: after, Sealed: sealed(text)}}})
}

func (h *host) take(d *relayv1.Delivery) {
	h.send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Taken{Taken: &relayv1.Taken{DeliveryIds: []string{d.GetId()}}}})
}

// receive returns the oldest response that is wanted, and keeps the others.
func (h *host) receive(wanted func(*relayv1.HostResponse) bool) (*relayv1.HostResponse, error) {
	for i := 0; ; i++ {
		if i == len(h.skipped) {
			response, err := h.stream.Recv()
			if err != nil {
				return nil, err
			}
			h.skipped = append(h.skipped, response)
		}
		if response := h.skipped[i]; wanted(response) {
			h.skipped = append(h.skipped[:i], h.skipped[i+1:]...)
			return response, nil
		}
	}
}

func (h *host) must(wanted func(*relayv1.HostResponse) bool) *relayv1.HostResponse {
	h.Helper()
	response, err := h.receive(wanted)
	h.ok(err)
	return response
}

func isAnswer(r *relayv1.HostResponse) bool { return r.GetStored() != nil || r.GetResend() != nil }

// stored waits for the store to hold a number.
func (h *host) stored(seq uint64) {
	h.Helper()
	for {
		answer := h.must(isAnswer)
		equal(h.rig, "a resend", answer.GetResend(), nil)
		if answer.GetStored().GetSeq() >= seq {
			return
		}
	}
}

func (h *host) store(a *relayv1.Append) {
	h.Helper()
	h.append(a)
	last := a.GetEvents()[len(a.GetEvents())-1]
	h.beat(wire.Cursor{Seq: last.GetSeq(), ID: [16]byte(last.GetId())})
	h.stored(last.GetSeq())
}

func (h *host) resend() *relayv1.Resend {
	h.Helper()
	return h.must(func(r *relayv1.HostResponse) bool { return r.GetResend() != nil }).GetResend()
}

func (h *host) delivery() *relayv1.Delivery {
	h.Helper()
	return h.must(func(r *relayv1.HostResponse) bool { return r.GetDelivery() != nil }).GetDelivery()
}

// audience skips to the next Audience that counts so many viewers.
func (h *host) audience(viewers uint32) *relayv1.Audience {
	h.Helper()
	for {
		a := h.must(func(r *relayv1.HostResponse) bool { return r.GetAudience() != nil }).GetAudience()
		if a.GetViewers() == viewers {
			return a
		}
	}
}

func (h *host) end() error {
	return second(h.receive(func(*relayv1.HostResponse) bool { return false }))
}

func (h *host) hangUp() {
	h.Helper()
	h.sending.Lock()
	h.stream.CloseSend()
	h.sending.Unlock()
	equal(h.rig, "the stream's end", h.end(), io.EOF)
}

func (s *session) command(text string) *relayv1.SendRequest {
	return &relayv1.SendRequest{SessionId: s.id, Command: &relayv1.Command{Id: uuid.New().String(), Sender: s.by.sender, Sealed: sealed(text)}}
}

// A viewer is one stream, on either transport.
type viewer struct {
	*rig
	recv   func() (*relayv1.WatchResponse, error)
	close  func()
	opened *relayv1.Opened
	events []*relayv1.Event // Received, and not yet expected.
}

// A watcher opens a stream, with any further headers as name and value.
type watcher func(r *rig, n *node, token string, request *relayv1.WatchRequest, headers ...string) (*viewer, error)

var watchers = map[string]watcher{"grpc": watchGRPC, "websocket": watchSocket}

func watchGRPC(r *rig, n *node, token string, request *relayv1.WatchRequest, headers ...string) (*viewer, error) {
	n, ctx := r.withHeaders(n, token, headers)
	ctx, cancel := context.WithCancel(ctx)
	r.Cleanup(cancel)
	stream, err := n.Watch(ctx, request)
	if err != nil {
		return nil, err
	}
	return (&viewer{rig: r, recv: stream.Recv, close: cancel}).open()
}

func watchSocket(r *rig, n *node, token string, request *relayv1.WatchRequest, headers ...string) (*viewer, error) {
	conn, err := r.socket("ws://"+n.addr+"/ws/watch", headers...)
	if err != nil {
		return nil, err
	}
	wsutil.WriteClientBinary(conn, wire.Marshal(&relayv1.SocketHello{Token: token, Watch: request}))
	return socketViewer(r, conn).open()
}

func (r *rig) socket(url string, headers ...string) (net.Conn, error) {
	dialer, header := ws.Dialer{}, http.Header{}
	if len(headers) > 0 && headers[0] == "Host" {
		dialer.Host = headers[1]
	} else if len(headers) > 0 {
		header.Set(headers[0], headers[1])
	}
	dialer.Header = ws.HandshakeHeaderHTTP(header)
	conn, _, _, err := dialer.Dial(r.as(""), url)
	if errors.Is(err, ws.StatusError(http.StatusForbidden)) {
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "%v", err)
	}
	if err == nil {
		r.Cleanup(func() { conn.Close() })
		conn.SetDeadline(time.Now().Add(r.patience))
	}
	return conn, err
}

// socketViewer answers pings only while it reads. So if the relay's heartbeat is
// quick, it reads ahead of the test, as a browser does.
func socketViewer(r *rig, conn net.Conn) *viewer {
	read := func() (*relayv1.WatchResponse, error) { return decodeFrame(wsutil.ReadServerBinary(conn)) }
	v := &viewer{rig: r, close: func() { conn.Close() }, recv: read}
	if r.config.Heartbeat == slowBeat {
		return v
	}
	var err error
	frames := make(chan *relayv1.WatchResponse, 10_000)
	go func() {
		defer close(frames)
		for {
			var frame *relayv1.WatchResponse
			if frame, err = read(); err != nil {
				return
			}
			frames <- frame
		}
	}()
	v.recv = func() (*relayv1.WatchResponse, error) {
		if frame, open := <-frames; open {
			return frame, nil
		}
		return nil, err
	}
	return v
}

func (v *viewer) open() (*viewer, error) {
	first, err := v.recv()
	if v.opened = first.GetOpened(); err == nil && v.opened == nil {
		v.Fatalf("the first frame is %v", first)
	}
	return v, err
}

func (s *session) from(seq uint64) *relayv1.WatchRequest {
	return &relayv1.WatchRequest{Protocol: version(), SessionId: s.id, Start: &relayv1.WatchRequest_FromSeq{FromSeq: seq}}
}

func (s *session) after(cursor wire.Cursor) *relayv1.WatchRequest {
	return &relayv1.WatchRequest{Protocol: version(), SessionId: s.id, Start: &relayv1.WatchRequest_After{After: cursor.Proto()}}
}

func (s *session) tail(count uint32) *relayv1.WatchRequest {
	return &relayv1.WatchRequest{Protocol: version(), SessionId: s.id, Start: &relayv1.WatchRequest_Tail{Tail: count}}
}

func (s *session) watchAs(token string, w watcher, n *node, request *relayv1.WatchRequest) *viewer {
	s.Helper()
	v, err := w(s.rig, n, token, request)
	s.ok(err)
	// Drafts and replies are not stored, so those sent before this would be lost.
	storetest.AwaitSubscribed(s, n.Service().Store, store.ToViewers(s.id))
	return v
}

// watch opens the owner's stream on node b, on each transport.
func (s *session) watch(request *relayv1.WatchRequest) audience {
	s.Helper()
	return audience{s.watchAs(s.owner, watchGRPC, s.b, request), s.watchAs(s.owner, watchSocket, s.b, request)}
}

// frame returns the next frame that is not a Presence.
func (v *viewer) frame() (*relayv1.WatchResponse, error) {
	for {
		if frame, err := v.recv(); frame.GetPresence() == nil {
			return frame, err
		}
	}
}

// An audience is viewers of whom the same is expected.
type audience []*viewer

// expect reads exactly the events first to last.
func (a audience) expect(h wiretest.History, first, last uint64) {
	for _, v := range a {
		v.Helper()
		for seq := first; seq <= last; seq, v.events = seq+1, v.events[1:] {
			if len(v.events) == 0 {
				frame, err := v.frame()
				if v.events = frame.GetEvents(); len(v.events) == 0 {
					v.Fatalf("got %v (%v), want event %d", frame, err, seq)
				}
			}
			if got, want := v.events[0], h.Event(seq); !proto.Equal(got.GetSealed(), want.GetSealed()) || got.GetSeq() != seq || string(got.GetId()) != string(want.GetId()) {
				v.Fatalf("got event %d with id %x, want %d of %s", got.GetSeq(), got.GetId(), seq, h.Name)
			}
		}
	}
}

// notice reads a draft or a reply, which must come next.
func (a audience) notice(text string) {
	for _, v := range a {
		v.Helper()
		frame, err := v.frame()
		v.ok(err)
		equal(v.rig, "the events before the notice", len(v.events)+len(frame.GetEvents()), 0)
		equal(v.rig, "the notice", string(frame.GetDraft().GetSealed().GetPayload())+string(frame.GetReply().GetSealed().GetPayload()), text)
	}
}

func (a audience) presence(online bool) {
	for _, v := range a {
		v.Helper()
		for seen := false; !seen; {
			frame, err := v.recv()
			v.ok(err)
			v.events = append(v.events, frame.GetEvents()...)
			seen = frame.GetPresence() != nil && frame.GetPresence().GetHostOnline() == online
		}
	}
}

// ended reads a refusal, which must come next.
func (a audience) ended(reason string) {
	for _, v := range a {
		v.Helper()
		frame, err := v.frame()
		equal(v.rig, "the events before the end", len(v.events)+len(frame.GetEvents()), 0)
		v.refused(err, reason)
	}
}

func (a audience) close() {
	for _, v := range a {
		v.close()
	}
}
