// Package transport puts the service on one port: gRPC on HTTP/2, and the web
// app, WebSockets, SSE and Connect on HTTP/1.1. Each is a thin adapter.
package transport

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/service"
)

const (
	// goodbyeWait is how long a client has to read the end of its stream.
	goodbyeWait = time.Second
	// idleWait is how long a connection is kept with no call on it.
	idleWait = 2 * time.Minute
)

// Front says how connections reach the server.
type Front struct {
	// Certificate is nil for plaintext.
	Certificate    *Certificate
	TrustedProxies []netip.Prefix
}

// Config says what to serve.
type Config struct {
	Front
	Service *service.Service
	// App serves every path that is not the service's.
	App http.Handler
	// PublicURL has no trailing slash. It is empty if the relay was not given one.
	PublicURL url.URL
	// Hosts are further names that reach the relay on a loopback address.
	Hosts []string
}

// Server serves any number of listeners.
type Server struct {
	Config
	tls          *tls.Config
	health       *health.Server
	grpc         *grpc.Server
	http         *http.Server
	http1, http2 *handoff
	// These count strangers' connections, and requests that are still arriving.
	conns, calls, lateCalls *lobby
	commandWait             time.Duration
	// closing ends when the server stops taking connections, and stopped when
	// those that are left are cut.
	closing, stopped context.Context
	close, stop      context.CancelFunc

	mu   sync.Mutex // Orders the start of work before Shutdown's wait.
	work sync.WaitGroup
}

// New returns a server with no listeners.
func New(config Config) *Server {
	s := &Server{Config: config, http1: newHandoff(), http2: newHandoff(), health: health.NewServer(), commandWait: commandWait}
	if config.Certificate != nil {
		s.tls = config.Certificate.serverConfig()
	}
	s.closing, s.close = context.WithCancel(context.Background())
	s.stopped, s.stop = context.WithCancel(context.Background())
	m := config.Service.Metrics
	s.conns = newLobby(mostStrangers, m, metrics.Stranger)
	s.calls, s.lateCalls = newLobby(mostArriving, m, metrics.Unfinished), newLobby(mostLate, m, metrics.Unfinished)
	s.grpc = s.newGRPC()
	s.http = &http.Server{
		Handler: s.addressHTTP(s.seatHTTP(s.routes())), MaxHeaderBytes: limits.Request,
		ConnContext: withConn, ConnState: s.unseatIdleProxy,
		ReadTimeout: requestWait, WriteTimeout: 2 * commandWait, IdleTimeout: idleWait,
		ErrorLog: slog.NewLogLogger(config.Service.Log.Handler(), slog.LevelWarn),
	}
	// Each returns only because it has been shut down.
	s.work.Go(func() { _ = s.grpc.Serve(s.http2) })
	s.work.Go(func() { _ = s.http.Serve(s.http1) })
	return s
}

// patience is how long a connection may show no sign of life before it is cut.
// It is generous, since a slow link queues a ping behind what was sent before.
func (s *Server) patience() time.Duration { return max(10*s.Service.Heartbeat, 6*time.Second) }

// begin counts a piece of work, unless the server is shutting down.
func (s *Server) begin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil {
		return false
	}
	s.work.Add(1)
	return true
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", s.App)
	mux.HandleFunc("/ws/watch", s.serveSocket)
	mux.HandleFunc("/ws/grpc", s.serveTunnel)
	mux.HandleFunc("POST /sse/watch", s.serveEvents)
	s.handleConnect(mux)
	guarded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
		if err := s.checkSite(local, r.Host, r.Header.Get("Origin")); err != nil {
			s.refuseHTTP(w, r, "HTTP", err)
			return
		}
		mux.ServeHTTP(w, r)
	})

	// A proxy may pass the public URL's path on or strip it, so both work.
	prefix := s.PublicURL.Path
	stripped := http.StripPrefix(prefix, guarded)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == prefix:
			http.Redirect(w, r, s.PublicURL.EscapedPath()+"/", http.StatusTemporaryRedirect)
		case strings.HasPrefix(r.URL.Path, prefix+"/"):
			stripped.ServeHTTP(w, r)
		default:
			guarded.ServeHTTP(w, r)
		}
	})
}

// Shutdown closes the listeners, drains the streams, and then cuts whatever has
// not ended by itself.
func (s *Server) Shutdown(ctx context.Context) {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.health.Shutdown()
	s.work.Go(s.grpc.GracefulStop)
	s.work.Go(func() { _ = s.http.Shutdown(s.stopped) })
	s.Service.Drain(ctx)

	ctx, cancel := context.WithTimeout(ctx, goodbyeWait)
	var cutting sync.WaitGroup
	cutting.Go(func() {
		<-ctx.Done()
		s.stop()
		s.grpc.Stop()
		_ = s.http.Close()
	})
	s.work.Wait()
	cancel()
	cutting.Wait()
}

// isGone reports whether a call failed because its client went away or ran out of time.
func isGone(ctx context.Context) bool { return ctx.Err() != nil }
