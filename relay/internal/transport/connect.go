package transport

import (
	"context"
	"errors"
	"net/http"
	"path"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/service"
)

func (s *Server) handleConnect(mux *http.ServeMux) {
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
		format := mediaType(r)
		if r.Method != http.MethodPost || format != protoType && format != jsonType {
			// With no Refusal, a client whose gRPC a proxy has put on HTTP/1.1 falls back.
			http.Error(w, "POST the request as "+jsonType+" or "+protoType, http.StatusUnsupportedMediaType)
			return
		}
		ctx, request := service.WithAuthorization(r.Context(), r.Header.Get("Authorization")), Pointer(new(Request))
		if err := s.receiveHTTP(ctx, w, r, call, request); err != nil {
			s.refuseHTTP(w, r, call, err)
			return
		}
		response, err := method(ctx, request)
		if err == nil {
			err = respond(w, format, response)
		}
		if err != nil && !isGone(ctx) {
			s.refuseHTTP(w, r, call, err)
		}
	})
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

func connectError(refusal *relayv1.Refusal) error {
	// Connect's codes are gRPC's.
	connectErr := connect.NewError(connect.Code(refusal.GRPCStatus().Code()), errors.New(refusal.GetMessage()))
	if detail, err := connect.NewErrorDetail(refusal); err == nil {
		connectErr.AddDetail(detail)
	}
	return connectErr
}

// refuseHTTP answers any request with a Connect error.
func (s *Server) refuseHTTP(w http.ResponseWriter, r *http.Request, call string, err error) {
	// A write fails only if the client has gone.
	_ = connect.NewErrorWriter().Write(w, r, connectError(s.Service.Refuse(call, err)))
}
