package conn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/coder/websocket"
	"google.golang.org/grpc"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/tunnel"
)

// dialTunnel opens a WebSocket that lasts no longer than ctx, and returns the
// option that runs gRPC inside it.
func dialTunnel(ctx context.Context, relay *url.URL, secure *tls.Config) (grpc.DialOption, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, OnProxyConnectResponse: checkProxy, TLSClientConfig: secure}
	defer transport.CloseIdleConnections()
	opening, cancel := context.WithTimeout(ctx, limits.Silence(limits.Heartbeat))
	defer cancel()
	//nolint:bodyclose // Dial closes it.
	socket, response, err := websocket.Dial(opening, relay.JoinPath("ws", "grpc").String(), &websocket.DialOptions{HTTPClient: &http.Client{
		Transport: transport,
		// A redirect could lead to plaintext, or to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, explainUpgrade(response, err)
	}
	conn := tunnel.Conn(ctx, socket)
	context.AfterFunc(ctx, func() { conn.Close() })
	var used atomic.Bool
	return grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
		if used.Swap(true) {
			return nil, errors.New("the connection has closed")
		}
		return conn, nil
	}), nil
}

func checkProxy(_ context.Context, proxy *url.URL, _ *http.Request, response *http.Response) error {
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusProxyAuthRequired:
		return fmt.Errorf("the proxy %s wants a valid user name and password; set HTTPS_PROXY=http://USER:PASSWORD@%[1]s", proxy.Host)
	}
	return fmt.Errorf("the proxy %s answered with HTTP %d; check HTTPS_PROXY and NO_PROXY", proxy.Host, response.StatusCode)
}

// explainUpgrade speaks for both transports, since it knows more than gRPC tells.
func explainUpgrade(response *http.Response, err error) error {
	if untrusted := explainCertificate(err); untrusted != nil {
		return untrusted
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("it did not answer in time")
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("it does not speak TLS; check the port, or use http://")
	case response == nil:
		if request, ok := errors.AsType[*url.Error](err); ok {
			return request.Err
		}
		return err
	case response.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("its address answered with HTTP %d, so it may be down or restarting", response.StatusCode)
	}
	advice := "check the address and its path, and that any proxy passes gRPC or WebSockets"
	if body := make([]byte, 1024); response.Body != nil {
		// The relay's own words, and nginx's.
		if n, _ := response.Body.Read(body); strings.Contains(string(body[:n]), "use https://") || strings.Contains(string(body[:n]), "HTTPS port") {
			advice = "use https://"
		}
	}
	return fmt.Errorf("its address answered with HTTP %d; %s", response.StatusCode, advice)
}
