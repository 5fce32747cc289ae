package adapt

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// ListenPrivately listens on a socket in a new folder that only the user can
// enter. The caller removes the folder.
func ListenPrivately(ctx context.Context) (_ net.Listener, dir string, err error) {
	// A socket's whole path must fit in about 100 bytes.
	const longestParent = 60
	parent := os.TempDir()
	if len(parent) > longestParent {
		parent = "/tmp"
	}
	if dir, err = os.MkdirTemp(parent, "perch-"); err != nil {
		return nil, "", fmt.Errorf("cannot make a folder for the agent's socket (check TMPDIR): %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(dir, "host.sock"))
	if err != nil {
		_ = os.RemoveAll(dir)
	}
	return listener, dir, err
}

// SocketServer returns a server whose requests end with ctx. It logs nothing,
// because the terminal is the agent's.
func SocketServer(ctx context.Context, handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ConnContext: withPeer, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
}

// SocketClient returns a client that sends every request to a socket.
func SocketClient(socket string) *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
}
