package transport

import (
	"context"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/connect/v2/connectproto"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/service"
)

const servicePath = "/perch.relay.v1.RelayService/"

func (s *Server) handleConnect(mux *http.ServeMux) {
	// Connect reads a 404 as "unimplemented", where the web app would answer with its page.
	mux.Handle(servicePath, http.NotFoundHandler())
	unary(s, mux, relayv1.RelayService_Login_FullMethodName, s.Service.Login)
	unary(s, mux, relayv1.RelayService_IssueToken_FullMethodName, s.Service.IssueToken)
	unary(s, mux, relayv1.RelayService_History_FullMethodName, s.Service.History)
	unary(s, mux, relayv1.RelayService_Send_FullMethodName, s.Service.Send)
	unary(s, mux, relayv1.RelayService_ListSessions_FullMethodName, s.Service.ListSessions)
	unary(s, mux, relayv1.RelayService_DeleteSession_FullMethodName, s.Service.DeleteSession)
	unary(s, mux, relayv1.RelayService_CreateLink_FullMethodName, s.Service.CreateLink)
	unary(s, mux, relayv1.RelayService_ListLinks_FullMethodName, s.Service.ListLinks)
	unary(s, mux, relayv1.RelayService_RevokeLinks_FullMethodName, s.Service.RevokeLinks)
	unary(s, mux, relayv1.RelayService_DescribeRelay_FullMethodName, s.Service.DescribeRelay)
	unary(s, mux, relayv1.RelayService_CreatePairing_FullMethodName, s.Service.CreatePairing)
	unary(s, mux, relayv1.RelayService_GetPairing_FullMethodName, s.Service.GetPairing)
	unary(s, mux, relayv1.RelayService_ListDevices_FullMethodName, s.Service.ListDevices)
	unary(s, mux, relayv1.RelayService_RevokeDevice_FullMethodName, s.Service.RevokeDevice)
	unary(s, mux, relayv1.RelayService_ResetKey_FullMethodName, s.Service.ResetKey)
	unary(s, mux, relayv1.RelayService_SetPush_FullMethodName, s.Service.SetPush)
}

// unary serves a call as Connect. It reads the request itself, because Connect's
// own handler would answer a bad one with no Refusal.
func unary[Request any, Pointer interface {
	*Request
	proto.Message
}, Response proto.Message](s *Server, mux *http.ServeMux, procedure string, method func(context.Context, Pointer) (Response, error)) {
	call := path.Base(procedure)
	mux.HandleFunc(procedure, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if !s.admitConnect(w, r, call) {
			return
		}
		ctx, cancel, err := withConnectTimeout(service.WithAuthorization(r.Context(), r.Header.Get("Authorization")), r)
		defer cancel()
		request := Pointer(new(Request))
		if err == nil {
			err = s.receiveHTTP(ctx, w, r, call, request)
		}
		var response Response
		if err == nil {
			response, err = method(ctx, request)
		}
		if err == nil {
			err = respond(w, mediaType(r), response)
		}
		switch {
		case err == nil:
		case relayv1.RefusalOf(err) != nil || !isGone(ctx):
			s.refuseHTTP(w, r, call, err)
		default:
			// A client that has only closed its sending side would take silence for success.
			code := connect.Code(status.FromContextError(ctx.Err()).Code())
			writeError(w, r, code, relayv1.Refuse(relayv1.Refusal_REASON_UNAVAILABLE, "the call was cancelled or ran out of time; try again"))
		}
	})
}

// admitConnect answers a request that is not in a form that the relay takes.
func (s *Server) admitConnect(w http.ResponseWriter, r *http.Request, call string) bool {
	const advice = "POST the request as " + jsonType + " or " + protoType
	format, version, coding := mediaType(r), r.Header.Get("Connect-Protocol-Version"), r.Header.Get("Content-Encoding")
	switch {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, advice, http.StatusMethodNotAllowed)
	case format != protoType && format != jsonType:
		// With no Refusal, a client whose gRPC a proxy has put on HTTP/1.1 falls back.
		w.Header().Set("Accept-Post", jsonType+", "+protoType)
		http.Error(w, advice, http.StatusUnsupportedMediaType)
	case version != "" && version != "1":
		s.refuseHTTP(w, r, call, relayv1.Refuse(relayv1.Refusal_REASON_INVALID, "Connect-Protocol-Version must be 1"))
	case coding != "" && !strings.EqualFold(coding, "identity"):
		// Sealed bytes do not compress, and a small request must not grow into a large one.
		w.Header().Set("Accept-Encoding", "identity")
		refusal := relayv1.Refuse(relayv1.Refusal_REASON_INVALID, "send the request uncompressed: the only supported encoding is identity")
		writeError(w, r, connect.CodeUnimplemented, s.Service.Refuse(call, refusal))
	default:
		return true
	}
	return false
}

func withConnectTimeout(ctx context.Context, r *http.Request) (context.Context, context.CancelFunc, error) {
	text := r.Header.Get("Connect-Timeout-Ms")
	if text == "" {
		return ctx, func() {}, nil
	}
	milliseconds, err := strconv.ParseUint(text, 10, 64)
	if err != nil || len(text) > 10 {
		return ctx, func() {}, relayv1.Refuse(relayv1.Refusal_REASON_INVALID, "Connect-Timeout-Ms must be a number of at most 10 digits")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(milliseconds)*time.Millisecond)
	return ctx, cancel, nil
}

func respond(w http.ResponseWriter, format string, response proto.Message) error {
	marshal := proto.Marshal
	if format == jsonType {
		marshal = protojson.Marshal
	}
	body, err := marshal(response)
	if err == nil {
		w.Header().Set("Content-Type", format)
		_, _ = w.Write(body) // It fails only if the client has gone.
	}
	return err
}

// refuseHTTP answers any request with a Connect error.
func (s *Server) refuseHTTP(w http.ResponseWriter, r *http.Request, call string, err error) {
	refusal := s.Service.Refuse(call, err)
	// Connect's codes are gRPC's.
	writeError(w, r, connect.Code(refusal.GRPCStatus().Code()), refusal)
}

func writeError(w http.ResponseWriter, r *http.Request, code connect.Code, refusal *relayv1.Refusal) {
	failure := connect.NewError(code, refusal.GetMessage())
	if detail, err := connectproto.NewErrorDetail(refusal); err == nil {
		failure = failure.WithDetail(detail)
	}
	// A write fails only if the client has gone.
	_ = connecthttp.NewErrorWriter().Write(w, r, failure)
}
