package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/perch/perch/relay/internal/pemfile"
)

// rereadAfter is how stale the certificate may be. The files are read, rather
// than watched, because Kubernetes and certbot replace them through symlinks.
const rereadAfter = time.Second

// A Certificate is a pair of PEM files that may be replaced at any time.
type Certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu        sync.Mutex
	read      time.Time
	pair      *tls.Certificate
	complaint string
}

// LoadCertificate reads a certificate chain and its key.
func LoadCertificate(certFile, keyFile string, log *slog.Logger) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile, log: log}
	return c, c.load()
}

func (c *Certificate) load() error {
	c.read = time.Now()
	pair, err := pemfile.Pair(c.certFile, c.keyFile)
	if err != nil {
		return err
	}
	if c.pair == nil || !pair.Leaf.Equal(c.pair.Leaf) {
		c.log.Info("loaded the TLS certificate", "names", pair.Leaf.DNSNames, "expires", pair.Leaf.NotAfter)
	}
	c.pair = pair
	return nil
}

// current keeps to the last good pair while the files are half replaced.
func (c *Certificate) current() *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) >= rereadAfter {
		if err := c.load(); err == nil {
			c.complaint = ""
		} else if err.Error() != c.complaint {
			c.complaint = err.Error()
			c.log.Warn("keeping the previous TLS certificate", "error", err)
		}
	}
	return c.pair
}

// Expires returns the end of the certificate that is being served.
func (c *Certificate) Expires() time.Time { return c.current().Leaf.NotAfter }

func (c *Certificate) serverConfig() *tls.Config {
	return &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current(), nil },
		// HTTP/2 here is gRPC alone. Browsers and curl offer both, and gRPC only h2.
		NextProtos: []string{"http/1.1", "h2"},
	}
}

// secure runs the TLS handshake, if the relay has a certificate.
func (s *Server) secure(ctx context.Context, conn net.Conn) (net.Conn, error) {
	if s.tls == nil {
		return conn, nil
	}
	secured := tls.Server(conn, s.tls)
	err := secured.HandshakeContext(ctx)
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(conn, "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\nThis relay speaks TLS: use https://\n")
	}
	return secured, err
}
