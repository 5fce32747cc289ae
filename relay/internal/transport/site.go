package transport

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// checkSite refuses a request that another site's page has made a browser send.
func (s *Server) checkSite(local net.Addr, host, origin string) error {
	if tcp, ok := local.(*net.TCPAddr); ok && tcp.IP.IsLoopback() && !s.isOwnName(host) {
		return relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN,
			"this relay does not answer to that host name; use its public URL, or set that to this name with --public-url")
	}
	if origin == "" {
		return nil
	}
	from, err := url.Parse(origin)
	if err != nil || from.Host == "" || !strings.EqualFold(from.Host, host) && !sameOrigin(from, &s.PublicURL) {
		return relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN,
			"this relay answers only its own pages; if it is behind a proxy, give it the proxy's address with --public-url")
	}
	return nil
}

// isOwnName reports whether a stranger's DNS could not have pointed the name at
// a loopback address. That is true of an address, and of a name with no domain,
// such as localhost or a proxy's name for its upstream.
func (s *Server) isOwnName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if _, err := netip.ParseAddr(name); err == nil || !strings.Contains(name, ".") {
		return true
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	is := func(own string) bool { return strings.EqualFold(own, name) }
	return is("localhost") || strings.HasSuffix(name, ".localhost") || is(s.PublicURL.Hostname()) || slices.ContainsFunc(s.Hosts, is)
}

func sameOrigin(a, b *url.URL) bool {
	host := func(u *url.URL) string {
		if u.Scheme == "https" {
			return strings.TrimSuffix(u.Host, ":443")
		}
		return strings.TrimSuffix(u.Host, ":80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(host(a), host(b))
}
