//go:build unix

package ops

import (
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/process"
)

func TestCertificatesAreReplacedWithoutARestart(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	relay := startNode(t, ca.relayFlags()...)
	shake := func(protocols ...string) string {
		conn, err := tls.Dial("tcp", relay.address, ca.trusted(protocols...))
		must(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Subject.CommonName + " " + conn.ConnectionState().NegotiatedProtocol
	}
	matches(t, shake("h2", "http/1.1"), "^first http/1.1$")
	matches(t, shake("h2"), "^first h2$")
	_, answer := get(http.DefaultClient, "http://"+relay.address)
	matches(t, answer, "use https://")

	cert, key := ca.issue("second")
	write(t, "", ca.certFile, "\ufeff"+strings.ReplaceAll(cert, "\n", "\r\n"))
	process.Await(t, "the relay to see half of the change", func() bool {
		matches(t, shake(), "^first")
		return strings.Contains(relay.Stderr(), "keeping the previous TLS certificate")
	})
	write(t, "", ca.keyFile, key)
	process.Await(t, "the new certificate", func() bool { return strings.HasPrefix(shake(), "second") })
}

func TestBadNetworkSettingsAreNamed(t *testing.T) {
	t.Parallel()
	ca, m := newAuthority(t), newMachine(t)
	for pattern, flags := range map[string][]string{
		"both a certificate and its key":  {"--tls-cert", ca.certFile},
		"cannot read the TLS certificate": {"--tls-cert", "missing.pem", "--tls-key", ca.keyFile},
		"chain and its unencrypted key":   {"--tls-cert", ca.keyFile, "--tls-key", ca.certFile},
		`"nginx" must be an address`:      {"--trusted-proxy", "10.0.0.0/8, ::1, nginx"},
	} {
		refused(t, m.Start(append([]string{"relay", "--listen", "127.0.0.1:0"}, flags...)...), pattern)
	}
	refused(t, m.Start("ls", "--ca", ca.keyFile), "holds no certificate")
}

func TestAPrivateAuthorityIsGivenOnce(t *testing.T) {
	t.Parallel()
	ca, address := newAuthority(t), freeAddress(t)
	relay := startNodeAt(t, address, ca.relayFlags("--public-url", "https://"+address+"/tools/perch")...)
	owner, invite := newMachine(t), relay.invite()
	owner.Run("login", "--ca", ca.file, invite)
	session, _ := converse(t, owner)
	matches(t, owner.Run("doctor"), `ok +relay .*/tools/perch by gRPC.*\nok +keys`)

	link := owner.Run("share", session)
	matches(t, link, "^https://"+address+"/tools/perch/s/")
	exported := write(t, t.TempDir(), "ca.cer", string(ca.cert.Raw))
	matches(t, newMachine(t).With("PERCH_CA="+exported).Run("watch", "--no-follow", link), "line 1")

	must(t, os.Remove(filepath.Join(owner.Home, "trust.json")))
	refused(t, owner.Start("doctor"), `FAULT +relay .*certificate, issued by "CN=Example Corp CA".*--ca FILE`)
	refused(t, owner.Start("doctor", "--relay", "http://"+address), `FAULT +relay .*use https://`)
}
