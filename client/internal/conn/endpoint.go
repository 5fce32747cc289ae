// Package conn reaches a relay: dialling, tokens, and the one policy for trying
// again.
package conn

import (
	"context"
	"fmt"
	"net"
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
	// Prepare, if set, runs before each connection, to start a local relay.
	Prepare func(context.Context) error
}

func (e Endpoint) String() string {
	if e.Socket != "" {
		return "the local relay"
	}
	return "the relay at " + e.URL
}

// dial returns a connection of its own. Sharing none means that a half-open one
// is never used twice, and that each attempt can land on another node.
func (e Endpoint) dial(ctx context.Context, busy func()) (*grpc.ClientConn, error) {
	if e.Prepare != nil {
		if err := e.Prepare(ctx); err != nil {
			return nil, err
		}
	}
	target, security := "localhost", insecure.NewCredentials()
	options := []grpc.DialOption{
		grpc.WithStaticStreamWindowSize(limits.StreamWindow),
		grpc.WithStaticConnWindowSize(limits.ConnWindow),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponse)),
	}
	if e.Socket != "" {
		options = append(options, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", e.Socket)
		}))
	} else {
		u, err := url.Parse(e.URL)
		if err != nil {
			return nil, fmt.Errorf("bad relay address: %w", err)
		}
		port := "80"
		if u.Scheme == "https" {
			port, security = "443", credentials.NewTLS(nil)
		}
		if target = u.Host; u.Port() == "" {
			target = net.JoinHostPort(u.Hostname(), port)
		}
	}
	return grpc.NewClient("passthrough:///"+target, append(options, grpc.WithTransportCredentials(watchedCredentials{security, busy}))...)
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
