package transport

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/grpc/tap"

	"github.com/perch/perch/relay/internal/service"
)

const forwardedFor = "X-Forwarded-For"

// clientAddress walks back from the peer through X-Forwarded-For, for as long as
// each hop is a trusted proxy. What lies before that, the client wrote itself.
func clientAddress(trusted []netip.Prefix, from string, headers []string) netip.Addr {
	client := parseHop(from)
	for _, hop := range slices.Backward(strings.Split(strings.Join(headers, ","), ",")) {
		before := parseHop(hop)
		if !before.IsValid() || !isProxy(trusted, client) {
			break
		}
		client = before
	}
	return client
}

func isProxy(trusted []netip.Prefix, hop netip.Addr) bool {
	return slices.ContainsFunc(trusted, func(proxies netip.Prefix) bool { return proxies.Contains(hop) })
}

// parseHop reads an address, to which some proxies add the port.
func parseHop(text string) netip.Addr {
	text = strings.TrimSpace(text)
	address, _ := netip.ParseAddr(strings.Trim(text, "[]"))
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}

func (s *Server) addressHTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client := clientAddress(s.TrustedProxies, r.RemoteAddr, r.Header.Values(forwardedFor))
		next.ServeHTTP(w, r.WithContext(service.WithAddress(r.Context(), client)))
	})
}

func (s *Server) addressGRPC(ctx context.Context, from net.Addr, call *tap.Info) context.Context {
	// No proxy has seen the headers inside a tunnel, so they count for nothing.
	if inside, ok := from.(tunnelAddr); ok {
		return service.WithAddress(ctx, inside.Addr)
	}
	return service.WithAddress(ctx, clientAddress(s.TrustedProxies, from.String(), call.Header.Get(forwardedFor)))
}
