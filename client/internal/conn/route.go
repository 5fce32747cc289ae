package conn

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"time"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

const (
	// hastyWait is how long gRPC has to get through while the tunnel is still to
	// be tried. Some proxies take a stream and hold it for ever.
	hastyWait = 3 * time.Second
	// tunnelMemory is how long the tunnel comes first once it was needed. It is
	// short, because a laptop changes networks.
	tunnelMemory = time.Hour
)

// A Transport is a way to carry gRPC.
type Transport string

// The transports, as people read them.
const (
	Direct Transport = "gRPC"
	Tunnel Transport = "gRPC inside a WebSocket"
)

// A route is one transport's turn.
type route struct {
	transport Transport
	hasty     bool
	// arrived is called when the relay has answered.
	arrived func()
}

// routes returns the transports to try, in order.
func (e Endpoint) routes() []route {
	nothing := func() {}
	if e.Prepare != nil || e.Socket != "" {
		return []route{{transport: Direct, arrived: nothing}}
	}
	sum := sha256.Sum256([]byte(e.URL))
	mark := filepath.Join(e.RoutesDir, hex.EncodeToString(sum[:8]))
	// Without the mark, or with a stale one, a client only takes longer.
	if info, err := os.Stat(mark); err == nil && time.Since(info.ModTime()).Abs() < tunnelMemory {
		return []route{{transport: Tunnel, arrived: nothing}, {transport: Direct, arrived: func() { _ = os.Remove(mark) }}}
	}
	return []route{{transport: Direct, hasty: true, arrived: nothing}, {transport: Tunnel, arrived: func() {
		if os.MkdirAll(e.RoutesDir, 0o700) == nil {
			_ = os.WriteFile(mark, []byte(e.URL+"\n"), 0o600)
		}
	}}}
}

// round tries each transport until one gets an answer from the relay. There is
// no pause between them, so that an outage is seldom taken for a blocked one.
func (r *Relay) round(ctx context.Context, f func(context.Context, *Conn) error) (worked time.Duration, err error) {
	for i, way := range r.Endpoint.routes() {
		var failure error
		worked, failure = r.attempt(ctx, way, f)
		switch {
		case worked > 0 || IsFinal(failure) && relayv1.RefusalOf(failure) == nil || errors.Is(failure, errRenewed):
			return worked, failure
		case failure == nil || relayv1.RefusalOf(failure) != nil:
			way.arrived()
			return worked, failure
		case i == 0 || way.transport == Tunnel && ctx.Err() == nil:
			err = failure
		}
		if ctx.Err() != nil {
			break
		}
	}
	return 0, err
}

// Try makes a call once, on each transport at most, and returns the one that
// reached the relay.
func (r *Relay) Try(ctx context.Context, call func(context.Context, relayv1.RelayServiceClient) error) (used Transport, err error) {
	_, err = r.round(ctx, func(ctx context.Context, c *Conn) error {
		used = c.route.transport
		return call(ctx, c.API)
	})
	if err != nil {
		return "", r.explain(err)
	}
	return used, nil
}
