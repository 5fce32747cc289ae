package conn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc/status"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

const (
	firstDelay = 50 * time.Millisecond
	// lastDelay caps the delay, before its jitter of a half either way.
	lastDelay = 3 * time.Second
	// steadyAfter is how long a stream must work for its end to count as a new
	// fault, rather than as the last one going on.
	steadyAfter = 500 * time.Millisecond
)

// NewBackOff returns the one back-off policy.
func NewBackOff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: firstDelay, MaxInterval: lastDelay, Multiplier: 1.7, RandomizationFactor: 0.5}
}

// Pause waits before the attempt that follows err, and reports whether ctx lives.
func Pause(ctx context.Context, policy backoff.BackOff, err error) bool {
	asked := time.Duration(relayv1.RefusalOf(err).GetRetryAfterMs()) * time.Millisecond
	return sleep(ctx, max(policy.NextBackOff(), asked))
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Final marks an error of the caller's own as one that no retry will mend.
func Final(err error) error { return backoff.Permanent(err) }

// IsFinal reports whether trying again cannot help.
func IsFinal(err error) bool {
	return errors.Is(err, backoff.ErrPermanent) || relayv1.RefusalOf(err).GetAction() == relayv1.Refusal_ACTION_STOP
}

// Because reports whether err is a refusal for this reason.
func Because(err error, reason relayv1.Refusal_Reason) bool {
	return relayv1.RefusalOf(err).GetReason() == reason
}

// TooLargeForProxy reports whether a call got HTTP 413, which gRPC gives only as text.
func TooLargeForProxy(err error) bool {
	return strings.HasPrefix(status.Convert(err).Message(), "unexpected HTTP status code received from server: 413")
}

// explain turns an attempt's error into one for people.
func (r *Relay) explain(err error) error {
	if refusal := relayv1.RefusalOf(err); refusal != nil {
		return refusal
	}
	if IsFinal(err) {
		return err
	}
	return fmt.Errorf("cannot reach %v: %s", r.Endpoint, innermost(status.Convert(err).Message()))
}

// innermost strips gRPC's wrapping from the cause of a failed connection.
func innermost(message string) string {
	for _, wrapper := range []string{"connection error: desc = ", `"`, "transport: ", "Error while dialing: "} {
		message = strings.TrimPrefix(message, wrapper)
	}
	return strings.TrimSuffix(message, `"`)
}

// Call makes a unary call, again and again until it succeeds, is refused for
// good or ctx ends. Then it returns the last failure.
func (r *Relay) Call(ctx context.Context, call func(context.Context, relayv1.RelayServiceClient) error) error {
	return r.retry(ctx, func(error) {}, func(ctx context.Context, c *Conn) error { return call(ctx, c.API) })
}

// Stream runs one connection after another, until one returns nil or a final
// error, or ctx ends. It ends a connection early to move it to a fresh token,
// and reports every other end to broke.
func (r *Relay) Stream(ctx context.Context, broke func(error), connection func(context.Context, *Conn) error) error {
	return r.retry(ctx, broke, func(ctx context.Context, c *Conn) error {
		c.tasks.Go(func() { r.renewEarly(ctx, c) })
		return connection(ctx, c)
	})
}

func (r *Relay) retry(ctx context.Context, broke func(error), attempt func(context.Context, *Conn) error) error {
	policy := NewBackOff()
	last := r.explain(errors.New("it did not answer in time"))
	for {
		worked, err := r.round(ctx, attempt)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return last
		case worked > steadyAfter || errors.Is(err, errRenewed):
			policy.Reset()
		}
		if errors.Is(err, errRenewed) {
			continue
		}
		last = r.explain(err)
		if IsFinal(err) && !r.awaitsLogin(err) {
			return last
		}
		broke(last)
		if !Pause(ctx, policy, err) {
			return last
		}
	}
}
