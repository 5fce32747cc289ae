package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// These clients speak the relay's protocol directly. Their connections close
// with the row's process.

// frames returns a stream's next frame.
type frames func() *relayv1.WatchResponse

func readPage(next frames) {
	for events := 0; events < page; {
		frame := next()
		expect(frame.GetRefusal() == nil, "no refusal")
		events += len(frame.GetEvents())
	}
}

func (in input) lastPage() *relayv1.WatchRequest {
	return &relayv1.WatchRequest{Protocol: &relayv1.Protocol{Version: relayv1.Version}, SessionId: in.Session, Start: &relayv1.WatchRequest_Tail{Tail: page}}
}

func (in input) middlePage() *relayv1.WatchRequest {
	request := in.lastPage()
	request.Start = &relayv1.WatchRequest_FromSeq{FromSeq: in.Head / 2}
	return request
}

func (in input) history() *relayv1.HistoryRequest {
	return &relayv1.HistoryRequest{SessionId: in.Session, BeforeSeq: in.Head / 2, Limit: page}
}

// issueToken trades a new link's secret, which follows the version in its fragment.
func (in input) issueToken() string {
	_, fragment, _ := strings.Cut(must(in.remote(in.Session).Share(in.ctx, client.ShareOptions{})).URL, "#")
	secret := base64.RawURLEncoding.EncodeToString(must(base64.RawURLEncoding.DecodeString(fragment))[1 : 1+ids.SecretSize])
	body := in.post(relayv1.RelayService_IssueToken_FullMethodName, &relayv1.IssueTokenRequest{Secret: secret, SessionId: in.Session})
	return decode(must(io.ReadAll(body)), &relayv1.IssueTokenResponse{}).GetToken()
}

func (in input) grpc() (relayv1.RelayServiceClient, context.Context) {
	conn := must(grpc.NewClient("passthrough:///"+in.Relay, grpc.WithTransportCredentials(insecure.NewCredentials())))
	return relayv1.NewRelayServiceClient(conn), metadata.AppendToOutgoingContext(in.ctx, "authorization", "Bearer "+in.Token)
}

func (in input) overGRPC(request *relayv1.WatchRequest) frames {
	api, ctx := in.grpc()
	stream := must(api.Watch(ctx, request))
	return func() *relayv1.WatchResponse { return must(stream.Recv()) }
}

func (in input) historyOverGRPC() {
	api, ctx := in.grpc()
	expect(len(must(api.History(ctx, in.history())).GetEvents()) == page, "a page")
}

func (in input) historyOverHTTP() {
	body := must(io.ReadAll(in.post(relayv1.RelayService_History_FullMethodName, in.history())))
	expect(len(decode(body, &relayv1.HistoryResponse{}).GetEvents()) == page, "a page")
}

func (in input) overWebSocket(request *relayv1.WatchRequest) frames {
	socket, _, err := websocket.Dial(in.ctx, "ws://"+in.Relay+"/ws/watch", nil) //nolint:bodyclose // The connection owns it.
	check(err)
	socket.SetReadLimit(-1)
	check(socket.Write(in.ctx, websocket.MessageBinary, must(proto.Marshal(&relayv1.SocketHello{Token: in.Token, Watch: request}))))
	return func() *relayv1.WatchResponse {
		_, message, err := socket.Read(in.ctx)
		return decode(must(message, err), &relayv1.WatchResponse{})
	}
}

func (in input) overSSE(request *relayv1.WatchRequest) frames {
	lines := bufio.NewReader(in.post("/sse/watch", request))
	return func() *relayv1.WatchResponse {
		for {
			if data, ok := strings.CutPrefix(must(lines.ReadString('\n')), "data: "); ok {
				return decode(must(base64.StdEncoding.DecodeString(data)), &relayv1.WatchResponse{})
			}
		}
	}
}

func (in input) post(path string, message proto.Message) io.Reader {
	request := must(http.NewRequestWithContext(in.ctx, http.MethodPost, "http://"+in.Relay+path, bytes.NewReader(must(proto.Marshal(message)))))
	request.Header = http.Header{"Content-Type": {"application/proto"}, "Authorization": {"Bearer " + in.Token}}
	response := must(http.DefaultClient.Do(request)) //nolint:bodyclose // It closes with the context.
	expect(response.StatusCode == http.StatusOK, "200 from "+path+", not "+response.Status)
	return response.Body
}

func decode[M proto.Message](data []byte, message M) M {
	check(proto.Unmarshal(data, message))
	return message
}
