package transport

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/relay/internal/service"
)

// awaited is the request of a gRPC call that has begun.
type awaited struct {
	// waiting ends when the request has come, or with the refusal that cuts it.
	waiting context.Context
	endWait context.CancelCauseFunc
	reading func()
	cutoff  *time.Timer
	// noCommands refuses a command, unless the caller may send one.
	noCommands error
	// standard is set for the services of gRPC itself.
	standard bool
}

type awaitedKey struct{}

// beginGRPC gives a call its address, and counts and times it until its request comes.
func (s *Server) beginGRPC(ctx context.Context, call *tap.Info) (context.Context, error) {
	client, _ := peer.FromContext(ctx)
	from, _ := client.Addr.(seatedAddr)
	ctx = s.addressGRPC(ctx, from.Addr, call)
	valid, sender, noCommands := s.Service.CheckToken(ctx)
	if valid {
		from.seat.leave()
	}
	a := &awaited{noCommands: noCommands, standard: !strings.Contains(call.FullMethodName, servicePath)}
	a.waiting, a.endWait = context.WithCancelCause(ctx)
	cut := a.endWait
	if a.standard {
		// Their streams end only with the context that the call starts with.
		ctx, cut = context.WithCancelCause(ctx)
	}
	if a.reading = s.seatCall(a.waiting, sender, cut); a.standard {
		a.reading()
	}
	a.cutoff = time.AfterFunc(requestWait, func() { cut(requestTooLate()) })
	return context.WithValue(ctx, awaitedKey{}, a), nil
}

// receiveGRPC reads a call's request. It does the waiting and the decoding, because
// gRPC would answer a late or bad message by itself, with no Refusal.
func (s *Server) receiveGRPC(ctx context.Context, call string, receive func(any) error, request proto.Message) error {
	a, _ := ctx.Value(awaitedKey{}).(*awaited)
	defer a.cutoff.Stop()
	// A health Watch stays counted, since nothing else bounds them.
	if !a.standard || call != "Watch" {
		defer a.endWait(nil)
	}
	if call == commandCall {
		if a.noCommands != nil {
			return a.noCommands
		}
		a.cutoff.Stop()
		defer time.AfterFunc(s.commandWait, func() { a.endWait(commandTooLate()) }).Stop()
	}
	var encoded service.Encoded
	received := make(chan error, 1)
	if !s.begin() {
		return service.Draining()
	}
	go func() {
		defer s.work.Done()
		a.reading()
		// The end of the call ends this too.
		received <- receive(&encoded)
	}()
	select {
	case <-a.waiting.Done():
		return context.Cause(a.waiting)
	case err := <-received:
		if err != nil {
			return err
		}
	}
	if limit := requestLimit(call); len(encoded) > limit {
		return requestTooLarge(limit)
	}
	return decode(encoded, request, false)
}

// guard returns a gRPC service whose requests go through receiveGRPC.
func (s *Server) guard(description grpc.ServiceDesc) grpc.ServiceDesc {
	description.Methods, description.Streams = slices.Clone(description.Methods), slices.Clone(description.Streams)
	for i, method := range description.Methods {
		description.Methods[i].Handler = func(server any, ctx context.Context, receive func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			return method.Handler(server, ctx, func(request any) error {
				// This runs before the interceptor, so it counts its own refusals.
				return s.call(ctx, method.MethodName, func() error { return s.receiveGRPC(ctx, method.MethodName, receive, request.(proto.Message)) })
			}, intercept)
		}
	}
	for i, method := range description.Streams {
		description.Streams[i].Handler = func(server any, stream grpc.ServerStream) error {
			return method.Handler(server, &guardedStream{stream, s, method.StreamName})
		}
	}
	return description
}

type guardedStream struct {
	grpc.ServerStream
	server *Server
	call   string
}

// RecvMsg leaves alone what a handler takes encoded: a host's messages after its hello.
func (g *guardedStream) RecvMsg(m any) error {
	if request, ok := m.(proto.Message); ok {
		return g.server.receiveGRPC(g.Context(), g.call, g.ServerStream.RecvMsg, request)
	}
	return g.ServerStream.RecvMsg(m)
}
