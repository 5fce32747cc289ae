package service

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

// HelloWait is how long a new connection has to say who it is.
const HelloWait = 10 * time.Second

const (
	looksPerBeat = 2
	// silentBeats matters only behind a proxy that answers gRPC's pings by itself.
	// Otherwise those find a dead connection much sooner.
	silentBeats = 100
)

// hostStream is one connection of a host. A reader fills the backlog, a writer
// empties it into the store, and a courier brings the host its commands and its
// audience. None of them can hold up the stream's end.
type hostStream struct {
	*Service
	stream  grpc.ServerStream
	ctx     context.Context
	end     context.CancelCauseFunc
	lease   store.Lease
	backlog *backlog
	// heard is whether a message has come since the last look.
	heard atomic.Bool
	// quietLooks counts the looks since the last that found one.
	quietLooks atomic.Int32
	// lost is set once the host has been sent a Resend.
	lost    atomic.Bool
	sending sync.Mutex

	// The writer's: whether this run stored the log's head, when the host was last
	// sent a Stored, and the bytes added since the log was last trimmed.
	wroteHead bool
	confirmed time.Time
	extended  int64
}

// Host implements relayv1.RelayServiceServer.
func (s *Service) Host(stream grpc.BidiStreamingServer[relayv1.HostRequest, relayv1.HostResponse]) error {
	// Nothing is read from a caller who has no token.
	if _, err := s.identify(stream.Context()); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	h := &hostStream{Service: s, stream: stream, ctx: ctx, end: end, backlog: newBacklog()}
	s.work.Go(func() { end(h.run()) })
	<-ctx.Done()
	if cause := context.Cause(ctx); !errors.Is(cause, io.EOF) {
		return cause
	}
	return nil
}

func silent() error {
	return relayv1.Refuse(relayv1.Refusal_REASON_UNAVAILABLE, "the relay has heard nothing from this host; connect again")
}

func (h *hostStream) run() error {
	deadline := time.AfterFunc(HelloWait, func() { h.end(silent()) })
	var first relayv1.HostRequest
	err := h.stream.RecvMsg(&first)
	deadline.Stop()
	if err != nil {
		return err
	}
	hello := first.GetHello()
	if hello == nil {
		return invalid("a host's first message is a hello")
	}
	grant, err := h.admit(h.ctx, auth.Device(), hello)
	if err = cmp.Or(err, checkProtocol(hello.GetProtocol())); err != nil {
		return err
	}
	release, err := h.streams.add(grant, h.end)
	if err != nil {
		return err
	}
	defer release()
	var session store.Session
	if h.lease, session, err = h.claim(h.ctx, grant.User, hello); err != nil {
		return err
	}
	h.Metrics.Hosts.Inc()
	defer h.Metrics.Hosts.Dec()
	h.Log.Debug("host connected", "user", grant.User, "session", grant.Session, "head", session.Head.Seq)

	courier := newCourier(h)
	unsubscribe := h.Store.Subscribe(h.ctx, store.ToHost(h.lease.Session), courier.hear)
	err = h.send(&relayv1.HostResponse{Body: &relayv1.HostResponse_Welcome{Welcome: &relayv1.Welcome{
		Protocol: protocol(), Head: session.Head.Proto(),
		HeartbeatMs: uint32(h.Heartbeat.Milliseconds()), RetentionBytes: uint64(h.RetentionBytes),
	}}})
	if err == nil {
		h.work.Go(h.read)
		h.work.Go(h.watchSilence)
		h.work.Go(func() { h.end(courier.deliver()) })
		err = h.write()
	}
	unsubscribe()
	h.leave(err)
	return err
}

// leave shows the host as offline. One that did not hang up is probably
// renewing its token or changing nodes, and gets a moment to come back.
func (h *hostStream) leave(cause error) {
	lease := h.lease
	if errors.Is(cause, io.EOF) {
		lease.Online = 0
	} else {
		h.end(cause)
		lease.Online = min(lease.Online, h.Heartbeat/3)
	}
	// One that fell silent is shown as offline already.
	if !h.heard.Load() && h.quietLooks.Load() >= 2*looksPerBeat {
		h.Metrics.Dropped(metrics.SilentHost)
		return
	}
	// If this fails, the presence lapses by itself.
	_, _ = h.Store.Touch(context.WithoutCancel(h.ctx), lease)
}

func (h *hostStream) read() {
	for {
		var message Encoded
		var next request
		if next.err = h.stream.RecvMsg(&message); next.err == nil {
			h.heard.Store(true)
			next.append, next.other, next.err = wire.ParseHostRequest(message)
		}
		if !h.backlog.put(h.ctx, next, len(message)) || next.err != nil {
			return
		}
	}
}

// watchSilence tells a quiet host that the relay is still there, and ends its stream
// only much later. On a slow link one message can take many heartbeats to arrive,
// and cutting it short would only make it start again.
func (h *hostStream) watchSilence() {
	patience := silentBeats * h.Heartbeat
	cut := time.AfterFunc(patience, func() { h.end(silent()) })
	defer cut.Stop()
	for tick := time.Tick(h.Heartbeat / looksPerBeat); ; {
		select {
		case <-h.ctx.Done():
			return
		case <-tick:
		}
		if h.heard.Swap(false) {
			h.quietLooks.Store(0)
			cut.Reset(patience)
		} else if h.quietLooks.Add(1) >= looksPerBeat {
			_ = h.send(&relayv1.HostResponse{}) // The reader meets the same error.
		}
	}
}

func (h *hostStream) send(response *relayv1.HostResponse) error {
	h.sending.Lock()
	defer h.sending.Unlock()
	return h.stream.SendMsg(response)
}

// unfence explains store.ErrFenced. Either a later epoch has the session, which
// ends the stream, or the store has forgotten this one, and the host refills it.
func (h *hostStream) unfence(err error) error {
	if !errors.Is(err, store.ErrFenced) {
		return err
	}
	session, err := h.Store.Session(h.ctx, h.lease.Session)
	if err = cmp.Or(err, outranked(h.lease.Epoch, session.Epoch)); err != nil {
		return err
	}
	return h.resend(session)
}

func (h *hostStream) resend(session store.Session) error {
	if h.lost.Swap(true) {
		return nil
	}
	h.Metrics.Resends.Inc()
	h.Log.Debug("asked a host to resend", "session", h.lease.Session, "head", session.Head.Seq)
	return h.send(&relayv1.HostResponse{Body: &relayv1.HostResponse_Resend{Resend: &relayv1.Resend{Head: session.Head.Proto()}}})
}
