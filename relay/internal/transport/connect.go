package transport

import (
	"context"
	"errors"
	"net/http"
	"path"

	"connectrpc.com/connect"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/service"
)

const (
	// smallBody bounds every request but a command.
	smallBody = 64 << 10
	// commandBody allows for JSON, which writes bytes in base64.
	commandBody = limits.Message / 3 * 4
)

func (s *Server) handleConnect(mux *http.ServeMux) {
	unary(s, mux, relayv1.RelayService_Login_FullMethodName, smallBody, s.Service.Login)
	unary(s, mux, relayv1.RelayService_IssueToken_FullMethodName, smallBody, s.Service.IssueToken)
	unary(s, mux, relayv1.RelayService_History_FullMethodName, smallBody, s.Service.History)
	unary(s, mux, relayv1.RelayService_Send_FullMethodName, commandBody, s.Service.Send)
	unary(s, mux, relayv1.RelayService_ListSessions_FullMethodName, smallBody, s.Service.ListSessions)
	unary(s, mux, relayv1.RelayService_DeleteSession_FullMethodName, smallBody, s.Service.DeleteSession)
	unary(s, mux, relayv1.RelayService_CreateLink_FullMethodName, smallBody, s.Service.CreateLink)
	unary(s, mux, relayv1.RelayService_ListLinks_FullMethodName, smallBody, s.Service.ListLinks)
	unary(s, mux, relayv1.RelayService_RevokeLinks_FullMethodName, smallBody, s.Service.RevokeLinks)
	unary(s, mux, relayv1.RelayService_DescribeRelay_FullMethodName, smallBody, s.Service.DescribeRelay)
	unary(s, mux, relayv1.RelayService_CreatePairing_FullMethodName, smallBody, s.Service.CreatePairing)
	unary(s, mux, relayv1.RelayService_GetPairing_FullMethodName, smallBody, s.Service.GetPairing)
	unary(s, mux, relayv1.RelayService_ListDevices_FullMethodName, smallBody, s.Service.ListDevices)
	unary(s, mux, relayv1.RelayService_RevokeDevice_FullMethodName, smallBody, s.Service.RevokeDevice)
	unary(s, mux, relayv1.RelayService_ResetKey_FullMethodName, smallBody, s.Service.ResetKey)
	unary(s, mux, relayv1.RelayService_SetPush_FullMethodName, smallBody, s.Service.SetPush)
}

func unary[Request, Response any](s *Server, mux *http.ServeMux, procedure string, maxBody int, method func(context.Context, *Request) (*Response, error)) {
	call := path.Base(procedure)
	handler := connect.NewUnaryHandler(procedure, func(ctx context.Context, request *connect.Request[Request]) (*connect.Response[Response], error) {
		response, err := method(service.WithAuthorization(ctx, request.Header().Get("Authorization")), request.Msg)
		switch {
		case err == nil:
			return connect.NewResponse(response), nil
		case isGone(ctx):
			return nil, ctx.Err()
		default:
			return nil, connectError(s.Service.Refuse(call, err))
		}
	},
		connect.WithReadMaxBytes(maxBody),
		// Sealed bytes do not compress.
		connect.WithCompression("gzip", nil, nil),
	)
	mux.HandleFunc(procedure, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if r.ContentLength > int64(maxBody) {
			s.refuseHTTP(w, r, call, relayv1.Refuse(relayv1.Refusal_REASON_TOO_LARGE,
				"a request of %d bytes is over this call's limit of %d; make it smaller", r.ContentLength, maxBody))
			return
		}
		handler.ServeHTTP(w, r)
	})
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
