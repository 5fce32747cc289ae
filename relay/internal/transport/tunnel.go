package transport

import (
	"net"
	"net/http"
	"net/netip"

	"github.com/coder/websocket"

	"github.com/perch/perch/internal/tunnel"
	"github.com/perch/perch/relay/internal/service"
)

// serveTunnel takes a gRPC connection inside a WebSocket, from a client whose
// network lets no gRPC through.
func (s *Server) serveTunnel(w http.ResponseWriter, r *http.Request) {
	if s.closing.Err() != nil {
		http.Error(w, "this relay node is shutting down", http.StatusServiceUnavailable)
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	s.Service.Metrics.FellBack.WithLabelValues("tunnel").Inc()
	s.http2.give(tunnelled{tunnel.Conn(s.stopped, socket), seatedAddr{tunnelAddr{service.Address(r.Context())}, seatOf(r)}})
}

type tunnelled struct {
	net.Conn
	client seatedAddr
}

func (t tunnelled) RemoteAddr() net.Addr { return t.client }

// LocalAddr is not a TCP address, since the site was checked at the upgrade.
func (tunnelled) LocalAddr() net.Addr { return tunnelAddr{} }

type tunnelAddr struct{ netip.Addr }

func (tunnelAddr) Network() string { return "websocket" }
