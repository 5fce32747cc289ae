package transport

import (
	"context"
	"net"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/service"
)

// maxStreams bounds the streams of one connection, which may be a proxy's.
const maxStreams = 10_000

func (s *Server) newGRPC() *grpc.Server {
	server := grpc.NewServer(
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(grpcproto.Name)}),
		grpc.MaxRecvMsgSize(limits.Message),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.MaxHeaderListSize(64<<10),
		grpc.StaticStreamWindowSize(limits.StreamWindow),
		grpc.StaticConnWindowSize(limits.ConnWindow),
		grpc.ConnectionTimeout(service.HelloWait),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleWait, Time: s.patience() / 3, Timeout: s.patience() * 2 / 3}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.InTapHandle(s.beginGRPC),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
			err = s.call(ctx, info.FullMethod, func() (err error) {
				response, err = handle(ctx, request)
				return err
			})
			return response, err
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return s.call(stream.Context(), info.FullMethod, func() error { return handle(server, stream) })
		}),
	)
	description := s.guard(relayv1.RelayService_ServiceDesc)
	server.RegisterService(&description, s.Service)
	if prefix := s.PublicURL.EscapedPath(); prefix != "" {
		// gRPC takes everything before the last slash for the service's name.
		description.ServiceName = strings.TrimPrefix(prefix, "/") + "/" + description.ServiceName
		server.RegisterService(&description, s.Service)
	}
	s.registerStandard(server)
	return server
}

func (s *Server) call(ctx context.Context, method string, handle func() error) error {
	header := func(name string) string { return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",") }
	var local net.Addr
	if p, ok := peer.FromContext(ctx); ok {
		local = p.LocalAddr
	}
	err := s.checkSite(local, header(":authority"), header("origin"))
	if err == nil {
		err = handle()
	}
	if err == nil {
		return nil
	}
	if _, fromGRPC := status.FromError(err); relayv1.RefusalOf(err) == nil && (fromGRPC || isGone(ctx)) {
		return err
	}
	return s.Service.Refuse(path.Base(method), err)
}

// codec passes service.Encoded through, so that events are never decoded.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if encoded, ok := v.(service.Encoded); ok {
		return mem.BufferSlice{mem.SliceBuffer(encoded)}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if encoded, ok := v.(*service.Encoded); ok {
		*encoded = data.Materialize()
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}
