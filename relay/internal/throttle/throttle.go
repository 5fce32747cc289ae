// Package throttle limits how often each address, user or sender may do
// something on one node.
package throttle

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// generation bounds the keys remembered. A key that is unused for a whole
// generation is forgotten, and starts again with a full burst.
const generation = 20_000

// Throttle is one limit, applied to each key apart.
type Throttle struct {
	what      string
	perSecond rate.Limit
	burst     int

	mu          sync.Mutex
	now         func() time.Time
	recent, old map[string]*rate.Limiter
}

// New returns a throttle. Its refusals say "too many" and then what.
func New(what string, perSecond rate.Limit, burst int) *Throttle {
	return &Throttle{what: what, perSecond: perSecond, burst: burst, now: time.Now, recent: map[string]*rate.Limiter{}}
}

// SetClock replaces the clock, so that a slow machine can reach a limit's edge.
func (t *Throttle) SetClock(now func() time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.now = now
}

// Allow counts one use, or refuses it.
func (t *Throttle) Allow(key string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.limiter(key).AllowN(t.now(), 1) {
		return nil
	}
	refusal := relayv1.Refuse(relayv1.Refusal_REASON_BUSY, "too many %s; try again in a moment", t.what)
	refusal.RetryAfterMs = 1000
	return refusal
}

// Network returns the addresses that count as one with addr: in IPv6, its /64. It
// is not valid for a local socket, which has no address.
func Network(addr netip.Addr) netip.Prefix {
	network, _ := addr.Prefix(min(addr.BitLen(), 64)) // The length is in range.
	return network
}

// AllowFrom is Allow for an address's Network. A local socket is not limited.
func (t *Throttle) AllowFrom(addr netip.Addr) error {
	network := Network(addr)
	if !network.IsValid() {
		return nil
	}
	return t.Allow(network.String())
}

func (t *Throttle) limiter(key string) *rate.Limiter {
	l := t.recent[key]
	if l != nil {
		return l
	}
	if l = t.old[key]; l == nil {
		l = rate.NewLimiter(t.perSecond, t.burst)
	}
	if len(t.recent) >= generation {
		t.old, t.recent = t.recent, map[string]*rate.Limiter{}
	}
	t.recent[key] = l
	return l
}
