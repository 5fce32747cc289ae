//go:build unix

package e2e

import (
	"crypto/tls"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAnUntrustedCertificateLeadsToNoPlaintext(t *testing.T) {
	t.Parallel()
	var hellos, requests atomic.Int32
	var complaints strings.Builder
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	server.Config.ErrorLog = log.New(&complaints, "", 0)
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		hellos.Add(1)
		return nil, nil
	}}
	server.StartTLS()
	defer server.Close()

	// The relay is on loopback and plaintext is allowed, so only the scheme forbids it.
	login := newMachine(t).Start("login", server.URL+"/login#"+strings.Repeat("A", 22), "--allow-plaintext", "--timeout", "5s")
	refused(t, login, "certificate")
	server.Close()
	if plaintext := regexp.MustCompile(`HTTP request to an HTTPS server|not look like a TLS`); hellos.Load() == 0 || requests.Load() > 0 || plaintext.MatchString(complaints.String()) {
		t.Errorf("%d handshakes and %d requests:\n%s", hellos.Load(), requests.Load(), &complaints)
	}
}
