// Package conn reaches a relay: dialling, the fallback from gRPC to a WebSocket,
// tokens, and the one policy for trying again.
package conn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/perch/perch/internal/limits"
)

// An Endpoint is where a relay listens.
type Endpoint struct {
	// URL is the relay's address, unless Socket is set.
	URL    string
	Socket string
	Trust
	// Prepare, if set, runs before each connection, to start a local relay.
	Prepare func(context.Context) error
	// RoutesDir is where processes note the relays that need the tunnel.
	RoutesDir string
}

func (e Endpoint) String() string {
	if e.Socket != "" {
		return "the local relay"
	}
	return "the relay at " + e.URL
}

// dial returns a connection of its own. Sharing none means that a half-open one
// is never used twice, and that each attempt can land on another node. The
// connection lasts no longer than ctx.
func (e Endpoint) dial(ctx context.Context, transport Transport, busy func()) (*grpc.ClientConn, error) {
	if e.Prepare != nil {
		if err := e.Prepare(ctx); err != nil {
			return nil, err
		}
	}
	open := func(target string, security credentials.TransportCredentials, options ...grpc.DialOption) (*grpc.ClientConn, error) {
		return grpc.NewClient("passthrough:///"+target, append(options,
			grpc.WithStaticStreamWindowSize(limits.StreamWindow),
			grpc.WithStaticConnWindowSize(limits.ConnWindow),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponse)),
			grpc.WithTransportCredentials(watchedCredentials{security, busy}),
		)...)
	}
	if e.Socket != "" {
		return open("localhost", insecure.NewCredentials(), grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", e.Socket)
		}))
	}
	u, err := url.Parse(e.URL)
	if err != nil {
		return nil, fmt.Errorf("bad relay address: %w", err)
	}
	secure, err := e.tlsConfig(u)
	if err != nil {
		return nil, Final(err)
	}
	if transport == Tunnel {
		dialer, err := dialTunnel(ctx, u, secure)
		if err != nil {
			return nil, err
		}
		return open("localhost", insecure.NewCredentials(), dialer)
	}
	if proxy, _ := Proxy(u.Host); proxy != nil && proxy.Scheme != "http" {
		// gRPC would speak plain HTTP to it, password and all.
		return nil, errors.New("gRPC cannot use this kind of proxy")
	}
	return open(directTarget(u), directSecurity(secure), underPath(u.EscapedPath())...)
}

// Proxy returns the proxy that HTTPS_PROXY and NO_PROXY choose for a host, or nil.
func Proxy(host string) (*url.URL, error) {
	return http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: host}})
}

func directTarget(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Host
	case u.Scheme == "https":
		return net.JoinHostPort(u.Hostname(), "443")
	}
	return net.JoinHostPort(u.Hostname(), "80")
}

func directSecurity(secure *tls.Config) credentials.TransportCredentials {
	if secure == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(secure)
}

// underPath puts every call below a relay's sub-path.
func underPath(prefix string) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithUnaryInterceptor(func(ctx context.Context, method string, request, response any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			return invoke(ctx, prefix+method, request, response, cc, options...)
		}),
		grpc.WithStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			return open(ctx, desc, cc, prefix+method, options...)
		}),
	}
}

// maxResponse has room for an Opened that holds a full queue of prompts.
const maxResponse = limits.Inbox + limits.Message

// watchedCredentials reports bulk reads. On a slow link one large message can
// take longer than the heartbeat allows, and its arriving bytes must count as
// life. It wraps the credentials because a custom dialer would turn off
// HTTPS_PROXY.
type watchedCredentials struct {
	credentials.TransportCredentials
	busy func()
}

func (w watchedCredentials) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return w.TransportCredentials.ClientHandshake(ctx, authority, watchedConn{raw, w.busy})
}

func (w watchedCredentials) Clone() credentials.TransportCredentials {
	return watchedCredentials{w.TransportCredentials.Clone(), w.busy}
}

type watchedConn struct {
	net.Conn
	busy func()
}

func (c watchedConn) Read(buf []byte) (int, error) {
	const bulk = 512 // more than a proxy's own pings and window updates
	n, err := c.Conn.Read(buf)
	if n >= bulk {
		c.busy()
	}
	return n, err
}
