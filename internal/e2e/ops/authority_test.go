//go:build unix

package ops

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"testing"
	"time"
)

// An authority is a company's own certificate authority.
type authority struct {
	t    *testing.T
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	// file holds its certificate. certFile and keyFile hold one that it has issued.
	file, certFile, keyFile string
}

func newAuthority(t *testing.T) *authority {
	a, dir := &authority{t: t}, t.TempDir()
	a.cert, a.key = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Example Corp CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.file = write(t, dir, "ca.pem", encodePEM("CERTIFICATE", a.cert.Raw))
	cert, key := a.issue("first")
	a.certFile, a.keyFile = write(t, dir, "cert.pem", cert), write(t, dir, "key.pem", key)
	return a
}

func (a *authority) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(a.t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := a.cert, a.key
	if parent == nil {
		parent, signer = template, key
	}
	raw, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	must(a.t, err)
	cert, err := x509.ParseCertificate(raw)
	must(a.t, err)
	return cert, key
}

func (a *authority) issue(name string) (certPEM, keyPEM string) {
	cert, key := a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{"localhost", "relay.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
	raw, err := x509.MarshalPKCS8PrivateKey(key)
	must(a.t, err)
	return encodePEM("CERTIFICATE", cert.Raw), encodePEM("PRIVATE KEY", raw)
}

func (a *authority) relayFlags(more ...string) []string {
	return append([]string{"--tls-cert", a.certFile, "--tls-key", a.keyFile}, more...)
}

func (a *authority) trusted(protocols ...string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(a.cert)
	return &tls.Config{RootCAs: roots, NextProtos: protocols}
}

func (a *authority) client() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: a.trusted(), DisableKeepAlives: true}}
}

func encodePEM(kind string, raw []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: raw}))
}
