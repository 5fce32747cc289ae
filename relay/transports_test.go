package relay_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/perch/perch/internal/tunnel"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/wire"
)

const servicePath = "/perch.relay.v1.RelayService/"

// allWatchers adds the fallbacks to watchers.
var allWatchers = map[string]watcher{"grpc": watchGRPC, "websocket": watchSocket, "tunnel": watchTunnel, "sse": watchEvents}

func headerOf(pairs []string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

// tunnel returns a client whose gRPC goes inside a WebSocket with those headers.
func (r *rig) tunnel(n *node, headers ...string) (*node, error) {
	header := headerOf(headers)
	socket, response, err := websocket.Dial(r.as(""), "ws://"+n.addr+"/ws/grpc", &websocket.DialOptions{HTTPHeader: header, Host: header.Get("Host")})
	if err != nil && response != nil {
		defer response.Body.Close()
		return nil, r.failure(response)
	}
	r.ok(err)
	conn := tunnel.Conn(r.Context(), socket)
	r.Cleanup(func() { conn.Close() })
	return r.via(n, n.addr, grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil })), nil
}

func watchTunnel(r *rig, n *node, token string, request *relayv1.WatchRequest, headers ...string) (*viewer, error) {
	inside, err := r.tunnel(n, headers...)
	if err != nil {
		return nil, err
	}
	return watchGRPC(r, inside, token, request)
}

// post sends a body as a browser does, and returns any answer but success as an error.
func (r *rig) post(url, format, token string, body io.Reader, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(r.as(""), http.MethodPost, url, body)
	r.ok(err)
	request.Header = headerOf(append(headers, "Content-Type", "application/"+format, "Authorization", "Bearer "+token))
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	r.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		return nil, r.failure(response)
	}
	equal(r, "the answer may be cached", !strings.HasPrefix(response.Header.Get("Cache-Control"), "no-store"), false)
	return response, nil
}

// failure reads the refusal in a Connect error.
func (r *rig) failure(response *http.Response) error {
	text, _ := io.ReadAll(response.Body)
	var failure struct{ Details []struct{ Value string } }
	if json.Unmarshal(text, &failure) != nil || len(failure.Details) != 1 {
		return errors.New(response.Status + " " + string(text))
	}
	refusal := &relayv1.Refusal{}
	encoded, _ := base64.RawStdEncoding.DecodeString(failure.Details[0].Value)
	r.ok(proto.Unmarshal(encoded, refusal))
	return refusal
}

// connect makes a unary call as a browser or curl does.
func (r *rig) connect(url, format, token string, request proto.Message, headers ...string) error {
	body := wire.Marshal(request)
	if format == "json" {
		body, _ = protojson.Marshal(request)
	}
	return second(r.post(url, format, token, bytes.NewReader(body), headers...))
}

func watchEvents(r *rig, n *node, token string, request *relayv1.WatchRequest, headers ...string) (*viewer, error) {
	response, err := r.post("http://"+n.addr+"/sse/watch", "proto", token, bytes.NewReader(wire.Marshal(request)), headers...)
	if err != nil {
		return nil, err
	}
	lines := bufio.NewReader(response.Body)
	return (&viewer{rig: r, close: func() { response.Body.Close() }, recv: func() (*relayv1.WatchResponse, error) {
		for {
			line, err := lines.ReadString('\n')
			if data, ok := strings.CutPrefix(line, "data: "); ok || err != nil {
				message, _ := base64.StdEncoding.DecodeString(data)
				return decodeFrame(message, err)
			}
		}
	}}).open()
}

// decodeFrame turns a last frame into the error that gRPC would give.
func decodeFrame(message []byte, err error) (*relayv1.WatchResponse, error) {
	frame := &relayv1.WatchResponse{}
	if err = errors.Join(err, proto.Unmarshal(message, frame)); frame.GetRefusal() != nil {
		return nil, frame.GetRefusal()
	}
	return frame, err
}

// watchEveryWay opens the owner's stream on node b, on each transport and fallback.
func (s *session) watchEveryWay(request *relayv1.WatchRequest) (all audience) {
	for _, w := range allWatchers {
		all = append(all, s.watchAs(s.owner, w, s.b, request))
	}
	return all
}

// everyWay makes a call on each transport that carries it, and gives the outcomes.
func (s *session) everyWay(call, token string, request proto.Message, headers ...string) map[string]error {
	outcomes := map[string]error{}
	if request, ok := request.(*relayv1.WatchRequest); ok {
		for name, w := range allWatchers {
			outcomes[name] = second(w(s.rig, s.b, token, request, headers...))
		}
		return outcomes
	}
	hello, hosting := request.(*relayv1.HostHello)
	overGRPC := func(n *node, ctx context.Context) error {
		if hosting {
			return second(s.dial(ctx, n, hello))
		}
		return n.conn.Invoke(ctx, servicePath+call, request, &emptypb.Empty{})
	}
	outcomes["grpc"] = overGRPC(s.withHeaders(s.b, token, headers))
	inside, err := s.tunnel(s.b, headers...)
	if outcomes["tunnel"] = err; err == nil {
		outcomes["tunnel"] = overGRPC(inside, s.as(token))
		inside.conn.Close()
	}
	for _, format := range []string{"proto", "json"} {
		if !hosting {
			outcomes[format] = s.connect("http://"+s.b.addr+servicePath+call, format, token, request, headers...)
		}
	}
	return outcomes
}
