package transport

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

func TestACommandThatTakesTooLongIsRefusedForGood(t *testing.T) {
	const limit = "over 5 minutes"
	d := newDoor(t)
	d.server.commandWait = time.Millisecond
	channel, err := grpc.NewClient(d.addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	d.ok(err)
	defer channel.Close()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+d.token)
	call, err := channel.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, servicePath+commandCall)
	d.ok(err)
	err = call.RecvMsg(&relayv1.SendResponse{})
	if refusal := relayv1.RefusalOf(err); refusal.GetAction() != relayv1.Refusal_ACTION_STOP || !strings.Contains(refusal.GetMessage(), limit) {
		t.Errorf("gRPC gave %v", err)
	}

	conn := d.dial("POST " + servicePath + commandCall + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + d.token +
		"\r\nContent-Type: application/json\r\nContent-Length: 100\r\n\r\n{")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	d.ok(err)
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusBadRequest || !strings.Contains(string(text), limit) {
		t.Errorf("Connect gave %s %s", response.Status, text)
	}
}
