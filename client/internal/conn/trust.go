package conn

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
)

// Trust is what a client accepts of the way to a relay. Zero is TLS under the
// system's authorities, or plaintext on loopback.
type Trust struct {
	// Authorities holds further certificate authorities, in PEM.
	Authorities    string `json:"authorities,omitempty"`
	AllowPlaintext bool   `json:"allow_plaintext,omitempty"`
}

// ReadAuthorities returns a file's certificates as PEM. Windows exports them as
// DER by default, so that is read too.
func ReadAuthorities(path string) (string, error) {
	const largest = 4 << 20
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the CA file: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, largest))
	if err != nil {
		return "", fmt.Errorf("cannot read the CA file: %w", err)
	}
	var found []byte
	if _, err := x509.ParseCertificate(data); err == nil {
		found = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: data})
	}
	// Certificates only: a bundle may also hold a key, which must not be copied.
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			found = append(found, pem.EncodeToMemory(block)...)
		}
	}
	if found == nil {
		return "", fmt.Errorf("%s holds no certificate; give the authority's certificate, in PEM or DER", path)
	}
	return string(found), nil
}

// tlsConfig returns nil for a relay that may be reached in plaintext.
func (t Trust) tlsConfig(relay *url.URL) (*tls.Config, error) {
	if relay.Scheme != "https" {
		if host := relay.Hostname(); t.AllowPlaintext || host == "localhost" || net.ParseIP(host).IsLoopback() {
			return nil, nil
		}
		return nil, fmt.Errorf("%s has no TLS, so anyone on the way could take your credential; use its https:// address, "+
			"or on a network that you trust, as with a --lan link, add --allow-plaintext", relay)
	}
	if t.Authorities == "" {
		return &tls.Config{}, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(t.Authorities))
	return &tls.Config{RootCAs: roots}, nil
}

// explainCertificate names the certificate that err is about, or returns nil.
func explainCertificate(err error) error {
	failure, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if !ok || len(failure.UnverifiedCertificates) == 0 {
		return nil
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Errorf("its certificate is not for %s; use the name that it is for", wrong.Host)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return errors.New("its certificate is out of date; renew it, or check this machine's clock")
	} else if ok {
		return fmt.Errorf("its certificate is not valid: %w", invalid)
	}
	issuer := failure.UnverifiedCertificates[0].Issuer
	if issuer.CommonName != "" {
		issuer = pkix.Name{CommonName: issuer.CommonName}
	}
	return fmt.Errorf("its certificate, issued by %.64q, is not trusted; to trust that issuer, add --ca FILE", issuer.String())
}
