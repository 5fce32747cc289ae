// Package relay is a Perch relay node. It brokers sessions between hosts and
// viewers, and cannot read them: it stores and forwards sealed bytes.
//
// One node keeps its data in a folder. Any number of equal nodes share a Redis.
package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/push"
	"github.com/perch/perch/relay/internal/service"
	"github.com/perch/perch/relay/internal/signin"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/transport"
	"github.com/perch/perch/web"
)

// Server is a running node.
type Server struct {
	log       *slog.Logger
	metrics   *metrics.Metrics
	store     store.Store
	service   *service.Service
	transport *transport.Server

	publicURL atomic.Pointer[string]
	storeDown atomic.Bool

	running  context.Context
	stop     context.CancelFunc
	checker  sync.WaitGroup
	shutdown sync.Once
	closeErr error
}

// New opens the store and starts a node, which runs until Shutdown. If Redis is
// only out of reach, the node starts unready and waits for it.
func New(config Config) (*Server, error) {
	config, public, err := config.resolve()
	if err != nil {
		return nil, err
	}
	key := config.SigningKey
	if len(key) > 0 || config.RedisURL != "" {
		if err := checkKey(key); err != nil {
			return nil, err
		}
	}
	front, err := config.front()
	if err != nil {
		return nil, err
	}
	for _, old := range config.OldSigningKeys {
		if err := checkKey(old); err != nil {
			return nil, fmt.Errorf("among the old signing keys: %w", err)
		}
	}
	provider, signInEvery, err := config.OIDC.provider(public)
	if err != nil {
		return nil, err
	}
	s := &Server{log: config.Logger, metrics: metrics.New()}
	if front.Certificate != nil {
		s.metrics.WatchCertificate(front.Certificate.Expires)
	}
	if s.store, err = openStore(config); err != nil {
		return nil, err
	}
	if len(key) == 0 {
		key, err = ownKey(config.DataDir)
	}
	storeErr := s.store.Check(context.Background())
	if errors.Is(storeErr, store.ErrUnusable) {
		err = storeErr
	}
	if err != nil {
		return nil, errors.Join(err, s.store.Close())
	}
	s.noteStore(storeErr)
	if url := public.String(); url != "" {
		s.publicURL.Store(&url)
		s.announce(context.Background())
	}

	s.service = service.New(service.Config{
		Store: s.store, Signer: auth.NewSigner(key, config.OldSigningKeys...), Metrics: s.metrics, Log: s.log,
		AccessTTL: config.AccessTTL, Heartbeat: config.Heartbeat, RetentionBytes: config.RetentionBytes,
		MaxSessions: config.MaxSessions, MaxStorage: config.MaxStorage, SignInEvery: signInEvery,
		Push: push.New(push.Config{Records: s.store, Metrics: s.metrics, Log: s.log, PublicURL: public.String(), Services: config.PushServices}),
	})
	s.transport = transport.New(transport.Config{Front: front, Service: s.service, App: signin.Handler(provider, s.service, web.Handler()), PublicURL: public, Hosts: config.Hosts})
	s.transport.SetReady(storeErr == nil)
	s.running, s.stop = context.WithCancel(context.Background())
	s.checker.Go(s.keepChecking)
	return s, nil
}

// Serve takes connections until Shutdown, and then returns nil. It may be called
// for several listeners, and closes each.
func (s *Server) Serve(l net.Listener) error {
	if tcp, ok := l.Addr().(*net.TCPAddr); ok {
		host := tcp.IP.String()
		if tcp.IP.IsUnspecified() {
			host = "localhost"
		}
		scheme := "http://"
		if s.transport.Certificate != nil {
			scheme = "https://"
		}
		if url := scheme + net.JoinHostPort(host, strconv.Itoa(tcp.Port)); s.publicURL.CompareAndSwap(nil, &url) {
			s.announce(s.running)
		}
	}
	return s.transport.Serve(l)
}

// Enroll signs a device in as user with no invite, and makes its account key the
// user's. It can be repeated.
func (s *Server) Enroll(ctx context.Context, user string, device *relayv1.Sender, fingerprint []byte) error {
	return s.service.Enroll(ctx, user, device, fingerprint)
}

// Streams returns the number of open host and viewer streams.
func (s *Server) Streams() int { return s.service.Streams() }

// Shutdown drains the node: it turns unready, closes its listeners, tells its
// clients to move, and closes the store. When ctx ends it stops waiting for
// clients. It can be repeated.
func (s *Server) Shutdown(ctx context.Context) error {
	s.shutdown.Do(func() {
		s.stop()
		// Closing the store ends any call that is stuck on it.
		closeStore := sync.OnceValue(s.store.Close)
		defer context.AfterFunc(ctx, func() { _ = closeStore() })()
		s.transport.Shutdown(ctx)
		s.service.Close()
		s.checker.Wait()
		s.closeErr = closeStore()
	})
	return s.closeErr
}
