package transport

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/service"
	"github.com/perch/perch/relay/internal/throttle"
)

const (
	// mostStrangers bounds an address's connections that have shown no valid token. It
	// lets a whole audience connect at once from one address.
	mostStrangers = 10_000
	// gRPC has one size limit for all calls, so any call can fill a command's worth of
	// memory before the relay sees a byte. Most requests follow their headers at once,
	// so a caller may have only a few that are still arriving after lateAfter.
	mostArriving = 10_000
	mostLate     = 16
	lateAfter    = 500 * time.Millisecond
)

// A caller is a device or link that may send commands. Anyone else is their address,
// so a view link gains nothing over a stranger, and its audience shares no limit.
type caller struct {
	sender  string
	network netip.Prefix
}

func callerAt(address netip.Addr) caller { return caller{network: throttle.Network(address)} }

// lobby bounds the connections or calls of each caller. When it is full the oldest
// is cut, so that those who only wait cannot keep out their neighbours.
type lobby struct {
	room    int
	metrics *metrics.Metrics
	reason  metrics.Drop

	mu    sync.Mutex
	seats map[caller]*list.List
}

func newLobby(room int, m *metrics.Metrics, reason metrics.Drop) *lobby {
	return &lobby{room: room, metrics: m, reason: reason, seats: map[caller]*list.List{}}
}

// seat is one place in a lobby. It starts empty.
type seat struct {
	lobby *lobby
	cut   func()

	// Under the lobby's lock.
	caller caller
	place  *list.Element
}

// take counts the seat against a caller, unless it is counted already or the
// caller is only a local socket.
func (s *seat) take(from caller) {
	l := s.lobby
	var oldest *seat
	l.mu.Lock()
	if s.place == nil && from != (caller{}) {
		if l.seats[from] == nil {
			l.seats[from] = list.New()
		}
		taken := l.seats[from]
		if s.caller, s.place = from, taken.PushBack(s); taken.Len() > l.room {
			oldest, _ = taken.Front().Value.(*seat)
			oldest.free()
		}
	}
	l.mu.Unlock()
	if oldest != nil {
		oldest.cut()
		l.metrics.Dropped(l.reason)
	}
}

// leave may be called at any time, and more than once.
func (s *seat) leave() {
	s.lobby.mu.Lock()
	defer s.lobby.mu.Unlock()
	s.free()
}

func (s *seat) free() {
	if s.place == nil {
		return
	}
	taken := s.lobby.seats[s.caller]
	if taken.Remove(s.place); taken.Len() == 0 {
		delete(s.lobby.seats, s.caller)
	}
	s.place = nil
}

// seatedAddr is how gRPC, which shows a call only its connection's address, passes
// on the connection's seat.
type seatedAddr struct {
	net.Addr
	seat *seat
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

func connOf(r *http.Request) *peekedConn { return r.Context().Value(connKey{}).(*peekedConn) }

// seatOf returns the seat of a request's connection.
func seatOf(r *http.Request) *seat { return connOf(r).from.seat }

// seatHTTP frees the seat of a connection that shows a token. A proxy's connection
// is counted one request at a time, against that request's client.
func (s *Server) seatHTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if valid, _, _ := s.Service.CheckToken(service.WithAuthorization(r.Context(), r.Header.Get("Authorization"))); valid {
			seatOf(r).leave()
		} else if isProxy(s.TrustedProxies, parseHop(r.RemoteAddr)) {
			seatOf(r).take(callerAt(service.Address(r.Context())))
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) unseatIdleProxy(conn net.Conn, state http.ConnState) {
	if state == http.StateIdle && isProxy(s.TrustedProxies, parseHop(conn.RemoteAddr().String())) {
		conn.(*peekedConn).from.seat.leave()
	}
}

// seatCall counts a call for as long as waiting lasts: against its sender, or
// with none against its address. It can be late only from the call of reading, so
// that a crowd is not cut for the time that it queues at a busy node.
func (s *Server) seatCall(waiting context.Context, sender string, cut func(error)) (reading func()) {
	from := caller{sender: sender}
	if sender == "" {
		from = callerAt(service.Address(waiting))
	}
	enter := func(l *lobby) {
		if waiting.Err() == nil {
			call := &seat{lobby: l, cut: func() { cut(tooManyArriving(l.room)) }}
			call.take(from)
			context.AfterFunc(waiting, call.leave)
		}
	}
	enter(s.calls)
	return sync.OnceFunc(func() {
		late := time.AfterFunc(lateAfter, func() { enter(s.lateCalls) })
		context.AfterFunc(waiting, func() { late.Stop() })
	})
}
