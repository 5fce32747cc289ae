package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// certify writes a certificate for loopback into dir. It returns a client's
// settings that trust it, and the variables that make a relay serve it.
func certify(dir string) (*tls.Config, []string, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file, roots := filepath.Join(dir, "relay.pem"), x509.NewCertPool()
	roots.AppendCertsFromPEM(both)
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13}, []string{"PERCH_TLS_CERT=" + file, "PERCH_TLS_KEY=" + file},
		errors.Join(certErr, keyErr, os.WriteFile(file, both, 0o600))
}
