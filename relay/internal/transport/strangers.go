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

// A stranger is a connection or a gRPC call that has shown no valid token.
const (
	// mostStrangers lets a whole audience connect at once from one address.
	mostStrangers = 10_000
	// gRPC has one size limit for all calls, so any call can fill a command's worth of
	// memory before the relay sees a byte. A real request follows its headers at once,
	// so an address may have only a few that are still arriving after lateAfter.
	mostLate  = 16
	lateAfter = 500 * time.Millisecond
)

// lobby bounds the strangers of each address. When it is full the oldest is cut,
// so that those who only wait cannot keep out their neighbours.
type lobby struct {
	room    int
	metrics *metrics.Metrics

	mu    sync.Mutex
	seats map[netip.Prefix]*list.List
}

func newLobby(room int, m *metrics.Metrics) *lobby {
	return &lobby{room: room, metrics: m, seats: map[netip.Prefix]*list.List{}}
}

// seat is one stranger's place in a lobby. It starts empty.
type seat struct {
	lobby *lobby
	cut   func()

	// Under the lobby's lock.
	network netip.Prefix
	place   *list.Element
}

// take counts the stranger against an address, unless it is counted already or
// came through a local socket.
func (s *seat) take(from netip.Addr) {
	l, network := s.lobby, throttle.Network(from)
	var oldest *seat
	l.mu.Lock()
	if s.place == nil && network.IsValid() {
		if l.seats[network] == nil {
			l.seats[network] = list.New()
		}
		taken := l.seats[network]
		if s.network, s.place = network, taken.PushBack(s); taken.Len() > l.room {
			oldest, _ = taken.Front().Value.(*seat)
			oldest.free()
		}
	}
	l.mu.Unlock()
	if oldest != nil {
		oldest.cut()
		l.metrics.Dropped(metrics.Stranger)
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
	taken := s.lobby.seats[s.network]
	if taken.Remove(s.place); taken.Len() == 0 {
		delete(s.lobby.seats, s.network)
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

// seatOf returns the seat of a request's connection.
func seatOf(r *http.Request) *seat { return r.Context().Value(connKey{}).(*peekedConn).from.seat }

// seatHTTP frees the seat of a connection that shows a token. A proxy's connection
// is counted one request at a time, against that request's client.
func (s *Server) seatHTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := r.Header.Get("Authorization")
		if header != "" && s.Service.CheckToken(service.WithAuthorization(r.Context(), header)) == nil {
			seatOf(r).leave()
		} else if isProxy(s.TrustedProxies, parseHop(r.RemoteAddr)) {
			seatOf(r).take(service.Address(r.Context()))
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Server) unseatIdleProxy(conn net.Conn, state http.ConnState) {
	if state == http.StateIdle && isProxy(s.TrustedProxies, parseHop(conn.RemoteAddr().String())) {
		conn.(*peekedConn).from.seat.leave()
	}
}

// seatCall counts a stranger's gRPC call until it ends or arrived is called.
func (s *Server) seatCall(ctx context.Context, cancel func()) (arrived func()) {
	waiting, arrived := context.WithCancel(ctx)
	enter := func(l *lobby) {
		if waiting.Err() == nil {
			call := &seat{lobby: l, cut: cancel}
			call.take(service.Address(ctx))
			context.AfterFunc(waiting, call.leave)
		}
	}
	enter(s.calls)
	time.AfterFunc(lateAfter, func() { enter(s.lateCalls) })
	return arrived
}
