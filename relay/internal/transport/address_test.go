package transport

import (
	"net"
	"net/netip"
	"testing"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/tap"

	"github.com/perch/perch/relay/internal/service"
)

var proxies = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}

func TestForwardedAddressesCountOnlyFromTrustedProxies(t *testing.T) {
	for _, c := range []struct {
		name, peer string
		headers    []string
		want       string
	}{
		{"no proxy", "192.0.2.1:5", []string{"198.51.100.7"}, "192.0.2.1"},
		{"one proxy", "10.0.0.1:5", []string{"198.51.100.7"}, "198.51.100.7"},
		{"what the client wrote", "10.0.0.1:5", []string{"10.9.9.9, 203.0.113.9, 198.51.100.7"}, "198.51.100.7"},
		{"two proxies, two headers", "[::ffff:10.0.0.1]:5", []string{"198.51.100.7", "10.0.0.2"}, "198.51.100.7"},
		{"a port", "10.0.0.1:5", []string{"[2001:db8::1]:443"}, "2001:db8::1"},
		{"no header", "10.0.0.1:5", nil, "10.0.0.1"},
		{"no address", "10.0.0.1:5", []string{"198.51.100.7, unknown"}, "10.0.0.1"},
		{"a unix socket", "@", []string{"198.51.100.7"}, "invalid IP"},
	} {
		if got := clientAddress(proxies, c.peer, c.headers); got.String() != c.want {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}

func TestHeadersInsideATunnelNameNoAddress(t *testing.T) {
	s := &Server{TrustedProxies: proxies}
	inside := netip.MustParseAddr("10.0.0.1")
	for from, want := range map[net.Addr]string{&net.TCPAddr{IP: inside.AsSlice()}: "198.51.100.7", tunnelAddr{inside}: "10.0.0.1"} {
		ctx := s.addressGRPC(t.Context(), from, &tap.Info{Header: metadata.Pairs(forwardedFor, "198.51.100.7")})
		if got := service.Address(ctx); got.String() != want {
			t.Errorf("on %s: got %v, want %s", from.Network(), got, want)
		}
	}
}
