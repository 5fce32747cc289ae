package relay

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/perch/perch/relay/internal/transport"
)

// Network says how connections reach a node. Zero is plaintext, with no proxy.
type Network struct {
	// TLSCert and TLSKey name PEM files. With them every listener speaks TLS, and
	// a change to the files takes effect within a second.
	TLSCert, TLSKey string
	// TrustedProxies are addresses or CIDR ranges. Only a peer among them may name
	// the client's address, in X-Forwarded-For.
	TrustedProxies []string
}

// front checks the network settings, and returns them as the transport takes them.
func (c Config) front() (front transport.Front, err error) {
	for _, text := range c.TrustedProxies {
		for word := range strings.FieldsSeq(tidy(text)) {
			proxies, err := netip.ParsePrefix(word)
			if one, notOne := netip.ParseAddr(word); notOne == nil {
				proxies, err = one.Unmap().Prefix(one.Unmap().BitLen())
			}
			if err != nil {
				return front, fmt.Errorf("the trusted proxy %q must be an address or a range, such as 10.0.0.0/8", word)
			}
			front.TrustedProxies = append(front.TrustedProxies, proxies)
		}
	}
	switch {
	case (c.TLSCert == "") != (c.TLSKey == ""):
		err = errors.New("TLS needs both a certificate and its key: give --tls-cert and --tls-key")
	case c.TLSCert != "":
		front.Certificate, err = transport.LoadCertificate(c.TLSCert, c.TLSKey, c.Logger)
	}
	return front, err
}
