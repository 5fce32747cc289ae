package transport

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/service"
)

// A request is small and must come at once, so that a stranger can hold little
// memory, and not for long. Only a command may be large and slow, and its token
// is checked before any of it is kept.
const (
	// requestWait outlasts a stream's own wait for its hello, which says more.
	requestWait = service.HelloWait + time.Second
	// commandWait is long enough for the largest command on a slow link.
	commandWait = 5 * time.Minute
	commandCall = "Send"

	protoType = "application/proto"
	jsonType  = "application/json"
)

func requestLimit(call string) int {
	if call == commandCall {
		return limits.Message
	}
	return limits.Request
}

func requestTooLarge(limit int) error {
	return relayv1.Refuse(relayv1.Refusal_REASON_TOO_LARGE, "the request is over this call's limit of %d bytes; make it smaller", limit)
}

func decode(encoded []byte, request proto.Message, asJSON bool) error {
	format, unmarshal := "binary", proto.Unmarshal
	if asJSON {
		format, unmarshal = "JSON", protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal
	}
	// The decoder's own words may repeat a secret, and refusals are logged.
	if unmarshal(encoded, request) != nil {
		return relayv1.Refuse(relayv1.Refusal_REASON_INVALID, "the request must be a %s in %s, with its text in UTF-8", proto.MessageName(request), format)
	}
	return nil
}

func mediaType(r *http.Request) string {
	name, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return name
}

// receiveHTTP reads a call's request from a body.
func (s *Server) receiveHTTP(ctx context.Context, w http.ResponseWriter, r *http.Request, call string, request proto.Message) error {
	limit, asJSON := requestLimit(call), mediaType(r) != protoType
	if asJSON && call == commandCall {
		limit = limit / 3 * 4 // JSON writes bytes in base64.
	}
	if r.ContentLength > int64(limit) {
		return requestTooLarge(limit)
	}
	body := http.MaxBytesReader(w, r.Body, int64(limit))
	if call == commandCall {
		if err := s.Service.CheckToken(ctx); err != nil {
			// A browser reads no answer until it has sent everything.
			_, _ = io.Copy(io.Discard, body)
			return err
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(commandWait))
	}
	encoded, err := io.ReadAll(body)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return requestTooLarge(limit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return relayv1.Refuse(relayv1.Refusal_REASON_BUSY, "the request took too long to arrive; try again")
	}
	if err != nil {
		return relayv1.Refuse(relayv1.Refusal_REASON_BUSY, "the request was cut short; try again")
	}
	return decode(encoded, request, asJSON)
}

type (
	cutoffKey  struct{}
	arrivedKey struct{}
)

// beginGRPC gives a call its address, and a cutoff in case its request is late.
// Only the context that a call starts with can interrupt its reading.
func (s *Server) beginGRPC(ctx context.Context, call *tap.Info) (context.Context, error) {
	client, _ := peer.FromContext(ctx)
	from, _ := client.Addr.(seatedAddr)
	ctx, cancel := context.WithCancel(s.addressGRPC(ctx, from.Addr, call))
	if s.Service.CheckToken(ctx) == nil {
		from.seat.leave()
	} else {
		ctx = context.WithValue(ctx, arrivedKey{}, s.seatCall(ctx, cancel))
	}
	return context.WithValue(ctx, cutoffKey{}, time.AfterFunc(requestWait, cancel)), nil
}

// receiveGRPC reads a call's request. It does the decoding, because gRPC would
// answer a bad message by itself, with no Refusal.
func (s *Server) receiveGRPC(ctx context.Context, call string, receive func(any) error, request proto.Message) error {
	cutoff, _ := ctx.Value(cutoffKey{}).(*time.Timer)
	defer cutoff.Stop()
	if call == commandCall {
		if err := s.Service.CheckToken(ctx); err != nil {
			return err
		}
		cutoff.Reset(commandWait)
	}
	var encoded service.Encoded
	if err := receive(&encoded); err != nil {
		return err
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
				// A stranger's stream stays counted, since it can be sent more.
				if arrived, ok := ctx.Value(arrivedKey{}).(func()); ok {
					defer arrived()
				}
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
