package transport

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/tunnel"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/push"
	"github.com/perch/perch/relay/internal/service"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/store/embedded"
	"github.com/perch/perch/relay/internal/wire"
)

// A door is a server with room for two connections of strangers from an address.
type door struct {
	*testing.T
	server               *Server
	addr, session, token string
}

func newDoor(t *testing.T, trusted ...netip.Prefix) *door {
	d := &door{T: t, session: ids.Session(ids.Random(ids.NonceSize), ids.Random(32))}
	log, m, signer := slog.New(slog.DiscardHandler), metrics.New(), auth.NewSigner(ids.Random(32))
	disk, err := embedded.Open(t.TempDir(), store.Retention{Bytes: limits.Retention, Time: time.Hour}, log)
	d.ok(err)
	s := service.New(service.Config{
		Store: disk, Signer: signer, Metrics: m, Log: log, Heartbeat: time.Hour, Push: push.New(push.Config{Records: disk, Metrics: m, Log: log}),
	})
	d.token, err = signer.Sign(auth.Grant{
		User: "ann", Session: d.session, Sender: &relayv1.Sender{Id: "laptop", Role: relayv1.Role_ROLE_OWNER}, Expires: time.Now().Add(time.Hour),
	})
	d.ok(err)
	d.server = New(Config{TrustedProxies: trusted, Service: s, App: http.NotFoundHandler()})
	d.server.conns.room = 2
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	d.ok(err)
	d.addr = listener.Addr().String()
	served := make(chan error)
	go func() { served <- d.server.Serve(listener) }()
	t.Cleanup(func() {
		d.server.Shutdown(context.Background())
		d.ok(<-served)
		s.Close()
		d.ok(disk.Close())
	})
	return d
}

func (d *door) ok(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// counted waits until so many of an address's connections are counted.
func (d *door) counted(address string, want int) {
	d.Helper()
	process.Await(d, "the strangers from "+address+" to be counted", func() bool {
		l := d.server.conns
		l.mu.Lock()
		defer l.mu.Unlock()
		taken := l.seats[callerAt(netip.MustParseAddr(address))]
		return taken == nil && want == 0 || taken != nil && taken.Len() == want
	})
}

func (d *door) dial(start string) net.Conn {
	conn, err := net.Dial("tcp", d.addr)
	d.ok(err)
	d.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(process.Patience))
	io.WriteString(conn, start)
	return conn
}

// get makes a whole request, which leaves the connection idle.
func (d *door) get(conn net.Conn, header string) {
	d.Helper()
	io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n"+header+"\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	d.ok(err)
	d.ok(response.Body.Close())
}

func (d *door) socket(path, client string) *websocket.Conn {
	socket, _, err := websocket.Dial(d.Context(), "ws://"+d.addr+path, &websocket.DialOptions{HTTPHeader: http.Header{forwardedFor: {client}}})
	d.ok(err)
	d.Cleanup(func() { socket.CloseNow() })
	return socket
}

// check makes a gRPC call with no token, and then with one, on a connection.
func (d *door) check(conn net.Conn, client string) {
	d.Helper()
	channel, err := grpc.NewClient(d.addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil }))
	d.ok(err)
	d.Cleanup(func() { channel.Close() })
	for i, token := range []string{"mistyped", d.token} {
		_, err = healthv1.NewHealthClient(channel).Check(metadata.AppendToOutgoingContext(d.Context(), "authorization", "Bearer "+token), &healthv1.HealthCheckRequest{})
		d.ok(err)
		d.counted(client, 1-i)
	}
}

func TestAnAddressLosesItsOldestConnectionWithNoToken(t *testing.T) {
	const here = "127.0.0.1"
	d := newDoor(t)
	d.check(d.dial(""), here)
	d.check(tunnel.Conn(t.Context(), d.socket("/ws/grpc", "")), here)
	viewer := d.socket("/ws/watch", "")
	d.counted(here, 1)
	watch := &relayv1.WatchRequest{Protocol: &relayv1.Protocol{Version: relayv1.Version}, SessionId: d.session}
	d.ok(viewer.Write(t.Context(), websocket.MessageBinary, wire.Marshal(&relayv1.SocketHello{Token: d.token, Watch: watch})))
	d.counted(here, 0)
	known := d.dial("")
	d.get(known, "Authorization: Bearer "+d.token)

	oldest := d.dial("")
	d.get(oldest, "Authorization: Bearer mistyped")
	older := d.dial("")
	d.get(older, "Accept: */*")
	newest := d.dial("")
	if _, err := io.ReadAll(oldest); os.IsTimeout(err) {
		t.Error("the oldest stranger is still connected")
	}
	for _, conn := range []net.Conn{known, older, newest} {
		d.get(conn, "Accept: */*")
		conn.Close()
	}
	d.counted(here, 0)
	if open := d.server.Service.Streams(); open != 1 {
		t.Errorf("%d viewers are left, want 1", open)
	}
}

func TestAProxysConnectionsCountAgainstItsClients(t *testing.T) {
	const client = "192.0.2.1"
	d := newDoor(t, netip.MustParsePrefix("127.0.0.1/32"))
	idle := []net.Conn{d.dial(""), d.dial(""), d.dial("")}
	for _, conn := range idle {
		d.get(conn, forwardedFor+": "+client)
		d.counted(client, 0)
	}
	d.check(tunnel.Conn(t.Context(), d.socket("/ws/grpc", client)), client)

	oldest := d.dial("POST /sse/watch HTTP/1.1\r\nHost: localhost\r\n" + forwardedFor + ": " + client + "\r\nContent-Length: 100\r\n\r\n{")
	d.counted(client, 1)
	d.socket("/ws/watch", client)
	d.socket("/ws/watch", "192.0.2.2")
	d.socket("/ws/grpc", client)
	if answer, err := io.ReadAll(oldest); len(answer) > 0 || os.IsTimeout(err) {
		t.Errorf("the oldest request got %q (%v), want to be cut", answer, err)
	}
	for _, conn := range idle {
		d.get(conn, forwardedFor+": 192.0.2.3")
	}
}
