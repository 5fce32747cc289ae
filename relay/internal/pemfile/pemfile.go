// Package pemfile reads certificates and keys as editors save them.
package pemfile

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
)

// Read returns a file without byte-order marks, each of which would hide a block.
// A chain that was joined from several files may have several.
func Read(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.ReplaceAll(text, []byte("\uFEFF"), nil), err
}

// Pair reads a certificate chain and its key.
func Pair(certFile, keyFile string) (*tls.Certificate, error) {
	cert, certErr := Read(certFile)
	key, keyErr := Read(keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, fmt.Errorf("cannot read the TLS certificate and key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s must be a certificate chain and its unencrypted key, in PEM: %w", certFile, keyFile, err)
	}
	return &pair, nil
}
