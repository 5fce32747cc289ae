package conn

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"golang.org/x/sync/singleflight"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// A Relay is a relay as one credential reaches it, for one session or for none.
// It is safe for concurrent use.
type Relay struct {
	Endpoint Endpoint
	// Secret returns the credential. It is asked at each renewal, so that a new
	// login takes effect in running processes. Nil means calls with no token.
	Secret  func() (string, error)
	Session string
	Claim   []byte
	// AwaitLogin keeps trying when the credential is refused, instead of stopping.
	AwaitLogin atomic.Bool
	// BackOffDir is where processes that share a credential share their back-off.
	BackOffDir string

	token    atomic.Pointer[token]
	renewals singleflight.Group
	policy   backoff.BackOff // used inside renewals only
}

// A token's times count from its receipt, so the two clocks need not agree.
type token struct {
	text            string
	sender          *relayv1.Sender
	renewAt, expiry time.Time
}

func (r *Relay) awaitsLogin(err error) bool {
	return r.AwaitLogin.Load() && (Because(err, relayv1.Refusal_REASON_BAD_CREDENTIAL) || Because(err, relayv1.Refusal_REASON_SIGN_IN_NEEDED))
}

// usableToken keeps to the token in hand until it expires, even if renewal is
// failing: that is how a running session heals on a wiped store.
func (r *Relay) usableToken(ctx context.Context, api relayv1.RelayServiceClient) (*token, error) {
	held := r.token.Load()
	if held != nil && time.Now().Before(held.expiry) {
		return held, nil
	}
	return r.renew(ctx, api, held)
}

func (r *Relay) forget(refused *token) { r.token.CompareAndSwap(refused, nil) }

// renewEarly ends c's attempt once it holds the next token, and not before.
func (r *Relay) renewEarly(ctx context.Context, c *Conn) {
	if !sleep(ctx, time.Until(c.token.renewAt)) {
		return
	}
	for policy := NewBackOff(); ; {
		_, err := r.renew(ctx, c.API, c.token)
		if err == nil {
			c.cancel(errRenewed)
			return
		}
		if !Pause(ctx, policy, err) {
			return
		}
	}
}

// renew is the one path to a new token, for timers and refusals alike.
func (r *Relay) renew(ctx context.Context, api relayv1.RelayServiceClient, old *token) (*token, error) {
	fresh, err, _ := r.renewals.Do("", func() (any, error) {
		if held := r.token.Load(); held != nil && held != old {
			return held, nil
		}
		return r.issue(ctx, api)
	})
	issued, _ := fresh.(*token)
	return issued, err
}

func (r *Relay) issue(ctx context.Context, api relayv1.RelayServiceClient) (*token, error) {
	secret, err := r.Secret()
	if err != nil {
		return nil, err
	}
	mark := r.backOffMark(secret)
	if info, err := os.Stat(mark); err == nil && !sleep(ctx, min(time.Until(info.ModTime()), lastDelay)) {
		return nil, context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, limits.Silence(limits.Heartbeat))
	defer cancel()
	issued, err := api.IssueToken(ctx, &relayv1.IssueTokenRequest{Secret: secret, SessionId: r.Session, Claim: r.Claim})
	if err != nil {
		r.shareBackOff(mark, err)
		return nil, err
	}
	r.policy = nil
	_ = os.Remove(mark) // There is usually none.

	life := time.Duration(issued.GetTtlMs()) * time.Millisecond
	expiry := time.Now().Add(life)
	fresh := &token{text: issued.GetToken(), sender: issued.GetSender(), expiry: expiry, renewAt: expiry.Add(-min(5*time.Minute, life/3))}
	r.token.Store(fresh)
	return fresh, nil
}

// backOffMark names a file whose modification time is the earliest moment to ask
// for a token with this secret.
func (r *Relay) backOffMark(secret string) string {
	sum := sha256.Sum256([]byte(r.Endpoint.URL + " " + secret))
	return filepath.Join(r.BackOffDir, hex.EncodeToString(sum[:8]))
}

// shareBackOff slows the other processes too, if the relay itself turned this
// one away. A broken connection says nothing about theirs.
func (r *Relay) shareBackOff(mark string, err error) {
	if !r.awaitsLogin(err) && !Because(err, relayv1.Refusal_REASON_BUSY) && !Because(err, relayv1.Refusal_REASON_UNAVAILABLE) {
		return
	}
	if r.policy == nil {
		r.policy = NewBackOff()
	}
	notBefore := time.Now().Add(r.policy.NextBackOff())
	// Without the mark each process still backs off by itself.
	if os.MkdirAll(r.BackOffDir, 0o700) == nil && os.WriteFile(mark, nil, 0o600) == nil {
		_ = os.Chtimes(mark, notBefore, notBefore)
	}
}
