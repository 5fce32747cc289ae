// Package service is the relay's service, written once for every transport.
package service

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/hub"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/push"
	"github.com/perch/perch/relay/internal/store"
)

// Config is what a service is made of.
type Config struct {
	Store          store.Store
	Signer         *auth.Signer
	Metrics        *metrics.Metrics
	Log            *slog.Logger
	AccessTTL      time.Duration
	Heartbeat      time.Duration
	RetentionBytes int64
	Push           *push.Sender
	// MaxSessions and MaxStorage bound each user's sessions, by count and in bytes.
	MaxSessions int
	MaxStorage  int64
	// SignInEvery is how long a single sign-on lasts, and zero if there is none.
	SignInEvery time.Duration
}

// Service implements relayv1.RelayServiceServer. Its methods may return any
// error; a transport passes each through Refuse.
type Service struct {
	relayv1.UnimplementedRelayServiceServer
	Config
	hub     *hub.Hub
	streams streams
	load    load
	rates   rates
	storage *storageQuota
	work    sync.WaitGroup
	stop    context.CancelFunc

	// revoked tells this node of its own revocations without waiting for a poll.
	revoked       hub.Signal
	lastComplaint atomic.Int64
}

// New returns a running service.
func New(config Config) *Service {
	ctx, stop := context.WithCancel(context.Background())
	s := &Service{Config: config, hub: hub.New(config.Store, config.Heartbeat, config.Metrics), rates: newRates(), revoked: hub.NewSignal(), stop: stop}
	s.storage = &storageQuota{logs: config.Store, limit: config.MaxStorage}
	s.Store = meteredStore{config.Store, s.storage}
	s.work.Go(func() { s.followRevocations(ctx) })
	s.work.Go(func() { s.followRemovals(ctx) })
	s.work.Go(func() { s.Push.Run(ctx) })
	return s
}

// Close waits for the service's goroutines. The transports have stopped first.
func (s *Service) Close() {
	s.stop()
	s.work.Wait()
	s.hub.Wait()
}

// WithAuthorization gives a call from another transport the header that a gRPC
// call has.
func WithAuthorization(ctx context.Context, header string) context.Context {
	return metadata.NewIncomingContext(ctx, metadata.Pairs("authorization", header))
}

// identify reads the caller's token.
func (s *Service) identify(ctx context.Context) (auth.Grant, error) {
	var token string
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) > 0 {
		if words := strings.Fields(headers[0]); len(words) == 2 && strings.EqualFold(words[0], "bearer") {
			token = words[1]
		}
	}
	return s.Signer.Verify(token)
}

// CheckToken tells a transport who is calling, before it reads the request. Err
// refuses a caller who may send no command, and then there is no sender.
func (s *Service) CheckToken(ctx context.Context) (valid bool, sender string, err error) {
	grant, err := s.identify(ctx)
	if err != nil {
		return false, "", err
	}
	if err := grant.Permit(auth.Send(), grant.Session); err != nil {
		return true, "", err
	}
	return true, grant.Sender.GetId(), nil
}

// admit is the access check of every call that takes a token. A call that is
// about no one session passes nil.
func (s *Service) admit(ctx context.Context, need auth.Need, call interface{ GetSessionId() string }) (auth.Grant, error) {
	grant, err := s.identify(ctx)
	if err != nil {
		return grant, err
	}
	var session string
	if call != nil {
		if session = call.GetSessionId(); !ids.IsSession(session) {
			return grant, badSessionID()
		}
	}
	if err := grant.Permit(need, session); err != nil {
		return grant, err
	}
	return grant, s.checkRevoked(ctx, grant)
}

// Refuse turns a call's error into the refusal that the client gets, and counts
// it. The log never gets a token or a secret, because no error holds one.
func (s *Service) Refuse(call string, err error) *relayv1.Refusal {
	refusal := relayv1.RefusalOf(err)
	level := slog.LevelDebug
	switch {
	case refusal != nil:
	case errors.Is(err, store.ErrFull):
		level = slog.LevelError
		refusal = relayv1.Refuse(relayv1.Refusal_REASON_STORE_FULL, "the relay's store is full; its operator must free some room, and hosts keep their events until then")
		refusal.RetryAfterMs = 1000
	case errors.Is(err, store.ErrUnusable):
		level = slog.LevelError
		refusal = relayv1.Refuse(relayv1.Refusal_REASON_UNAVAILABLE, "this relay node cannot read the format of its store; its operator must upgrade it, and clients try again until then")
	default:
		level = slog.LevelWarn
		refusal = relayv1.Refuse(relayv1.Refusal_REASON_UNAVAILABLE, "the relay cannot reach its store; try again shortly")
	}
	reason := strings.ToLower(strings.TrimPrefix(refusal.GetReason().String(), "REASON_"))
	s.Metrics.Refused(call, reason)
	if level > slog.LevelDebug && !s.mayComplain() {
		level = slog.LevelDebug
	}
	s.Log.Log(context.Background(), level, "refused", "call", call, "reason", reason, "error", err.Error())
	return refusal
}

// mayComplain lets one store fault a second into the log. In an outage every
// client meets the same one.
func (s *Service) mayComplain() bool {
	now := time.Now().Unix()
	return s.lastComplaint.Swap(now) != now
}

func invalid(format string, args ...any) error {
	return relayv1.Refuse(relayv1.Refusal_REASON_INVALID, format, args...)
}

func badSessionID() error {
	return invalid("a session id is %d lower-case letters and digits", ids.SessionLength)
}

func notYours() error {
	return relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "the session belongs to another user")
}

func checkProtocol(p *relayv1.Protocol) error {
	if p.GetVersion() != relayv1.Version {
		return relayv1.Refuse(relayv1.Refusal_REASON_VERSION,
			"this relay speaks protocol version %d and the client speaks %d; upgrade the older one", relayv1.Version, p.GetVersion())
	}
	return nil
}

func protocol() *relayv1.Protocol { return &relayv1.Protocol{Version: relayv1.Version} }
