package conn_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/testkit/process"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
)

func TestAMessageTooLargeForGRPCIsRefusedForGoodWithTheLimit(t *testing.T) {
	server, err := relay.New(relay.Config{DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Shutdown(context.Background())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go server.Serve(listener)

	ctx, cancel := context.WithTimeout(t.Context(), process.Patience)
	defer cancel()
	client := &conn.Relay{Endpoint: conn.Endpoint{URL: "http://" + listener.Addr().String(), RoutesDir: t.TempDir()}}
	request := &relayv1.LoginRequest{Invite: strings.Repeat("x", limits.Message)}
	err = client.Call(ctx, func(ctx context.Context, api relayv1.RelayServiceClient) error {
		_, err := api.Login(ctx, request)
		return err
	})
	if ctx.Err() != nil || !conn.IsFinal(err) || !strings.Contains(err.Error(), fmt.Sprint("over the limit of ", limits.Message)) {
		t.Errorf("got %v", err)
	}
}
