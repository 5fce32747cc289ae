package service

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/hub"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

// Encoded is a message that a transport's codec passes through as it is.
type Encoded []byte

// Watch implements relayv1.RelayServiceServer.
func (s *Service) Watch(request *relayv1.WatchRequest, stream grpc.ServerStreamingServer[relayv1.WatchResponse]) error {
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	// A write that is stuck on a slow viewer returns only once this handler has.
	s.work.Go(func() {
		leave, err := s.OpenWatch(ctx, request, grpcSink{stream, end})
		if err != nil {
			end(err)
			return
		}
		s.work.Add(1)
		context.AfterFunc(ctx, func() {
			defer s.work.Done()
			leave()
		})
	})
	<-ctx.Done()
	return context.Cause(ctx)
}

type grpcSink struct {
	stream grpc.ServerStream
	end    context.CancelCauseFunc
}

// TryWrite declines, because gRPC cannot say whether a write would wait.
func (grpcSink) TryWrite(*hub.Burst) bool   { return false }
func (g grpcSink) Write(frame []byte) error { return g.stream.SendMsg(Encoded(frame)) }
func (g grpcSink) End(cause error)          { g.end(cause) }

// OpenWatch starts a viewer's stream on any transport. The context matters only
// while it opens. The transport calls leave once the sink has ended or closed.
func (s *Service) OpenWatch(ctx context.Context, request *relayv1.WatchRequest, sink hub.Sink) (leave func(), err error) {
	grant, err := s.admit(ctx, auth.Read(), request)
	if err = cmp.Or(err, checkProtocol(request.GetProtocol()), checkViewerID(request.GetViewerId())); err != nil {
		return nil, err
	}
	release, err := s.streams.add(grant, sink.End)
	if err != nil {
		return nil, err
	}
	looking := request.GetLooking() && grant.Sender.GetRole() == relayv1.Role_ROLE_OWNER
	viewer := s.hub.Join(ctx, grant.Session, hub.Identity{ID: request.GetViewerId(), Sender: grant.Sender, OwnerLooking: looking}, sink)
	leave = func() {
		s.hub.Leave(viewer)
		release()
	}
	position, err := s.greet(ctx, request, sink)
	if err != nil {
		leave()
		return nil, err
	}
	viewer.Start(position)
	return leave, nil
}

// greet sends the Opened and any tail, and returns where the viewer then is.
func (s *Service) greet(ctx context.Context, request *relayv1.WatchRequest, sink hub.Sink) (p hub.Position, err error) {
	id := request.GetSessionId()
	opened := &relayv1.Opened{Protocol: protocol(), HeartbeatMs: uint32(s.Heartbeat.Milliseconds())}
	var session store.Session
	var tail wire.Batch
	if after := request.GetAfter(); after != nil {
		if session, p.Cursor, err = s.resume(ctx, id, after); err != nil {
			return p, err
		}
	} else {
		var snapshot store.Snapshot
		if session, snapshot, err = s.Store.Snapshot(ctx, id); err != nil {
			return p, err
		}
		if opened.Snapshot, err = decodeSnapshot(snapshot); err != nil {
			return p, err
		}
		if _, isTail := request.GetStart().(*relayv1.WatchRequest_Tail); !isTail {
			p.Cursor.Seq, p.IDUnknown = min(max(request.GetFromSeq(), session.First, 1), wire.MaxSeq)-1, true
		} else if tail, err = store.ReadPage(ctx, s.Store, id, session.Head.Seq, uint64(request.GetTail())); err != nil {
			return p, err
		} else if p.Cursor = session.Head; tail.Len() > 0 && tail.Last != session.Head {
			return p, hub.HistoryChanged()
		}
	}
	p.HostOnline = session.Online > 0
	opened.HeadSeq, opened.FirstSeq, opened.Presence = session.Head.Seq, session.First, &relayv1.Presence{HostOnline: p.HostOnline}
	err = sink.Write(wire.Marshal(&relayv1.WatchResponse{Notice: &relayv1.WatchResponse_Opened{Opened: opened}}))
	if err == nil && tail.Len() > 0 {
		s.Metrics.EventsDelivered.Add(float64(tail.Len()))
		err = sink.Write(tail.Data)
	}
	return p, err
}

// resume checks a viewer's cursor against the log. One past the head is checked
// when the log reaches it.
func (s *Service) resume(ctx context.Context, id string, after *relayv1.Cursor) (store.Session, wire.Cursor, error) {
	cursor, err := wire.NewCursor(after.GetSeq(), after.GetId())
	if err != nil {
		return store.Session{}, cursor, err
	}
	session, err := s.Store.Session(ctx, id)
	if err != nil {
		return session, cursor, err
	}
	stored, err := store.CursorAt(ctx, s.Store, id, session, cursor.Seq)
	switch {
	case err != nil:
	case stored.Seq > cursor.Seq:
		err = hub.Trimmed()
	case stored.Seq == cursor.Seq && stored != cursor:
		err = hub.HistoryChanged()
	}
	return session, cursor, err
}

// decodeSnapshot leaves out the largest pins if they would not all fit in one
// message. A viewer can still page back to those that the log has.
func decodeSnapshot(stored store.Snapshot) (*relayv1.Snapshot, error) {
	state, err := decodeEvent(stored.State)
	if err != nil {
		return nil, err
	}
	snapshot, size := &relayv1.Snapshot{State: state}, len(stored.State)
	slices.SortFunc(stored.Pins, func(a, b []byte) int { return len(a) - len(b) })
	for _, encoded := range stored.Pins {
		if size += len(encoded); size > limits.Command {
			break
		}
		pin, err := decodeEvent(encoded)
		if err != nil {
			return nil, err
		}
		snapshot.Pinned = append(snapshot.Pinned, pin)
	}
	slices.SortFunc(snapshot.Pinned, func(a, b *relayv1.Event) int { return cmp.Compare(a.GetSeq(), b.GetSeq()) })
	return snapshot, nil
}
