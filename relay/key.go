package relay

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/relay/internal/store/embedded"
)

const (
	keySize   = 32
	keyAdvice = "make one with `openssl rand -base64 32` and give it to every node in PERCH_SIGNING_KEY"
)

// ParseSigningKey reads a key of 32 or more random bytes in base64. White space
// around or inside it is ignored.
func ParseSigningKey(text string) ([]byte, error) {
	text = strings.TrimRight(strings.Join(strings.Fields(tidy(text)), ""), "=")
	key, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/").Replace(text))
	if err != nil {
		return nil, fmt.Errorf("the signing key is not base64; %s", keyAdvice)
	}
	if err := checkKey(key); err != nil {
		return nil, err
	}
	return key, nil
}

func checkKey(key []byte) error {
	switch {
	case len(key) == 0:
		return fmt.Errorf("the signing key is not set; %s", keyAdvice)
	case len(key) < keySize:
		return fmt.Errorf("the signing key is too short: it has %d bytes and needs %d; %s", len(key), keySize, keyAdvice)
	case isPattern(key) || isPlaceholder(string(key)) || isPlaceholder(base64.StdEncoding.EncodeToString(key)):
		return fmt.Errorf("the signing key is an example or a pattern, not random; %s", keyAdvice)
	}
	return nil
}

// isPattern reports whether a key repeats itself or counts. The bounds leave
// room for random bytes that were written as hex before they were encoded.
func isPattern(key []byte) bool {
	values, steps := map[byte]bool{}, map[byte]bool{}
	for i := 1; i < len(key); i++ {
		values[key[i]], steps[key[i]-key[i-1]] = true, true
	}
	return len(values) < 7 || len(steps) < 8 || bytes.Contains(key[1:], key[:12])
}

func isPlaceholder(text string) bool {
	text = strings.NewReplacer("-", "", "_", "", " ", "", "+", "", "/", "").Replace(strings.ToLower(text))
	for _, word := range []string{"changeme", "changethis", "example", "replaceme", "password", "secretkey", "supersecret", "signingkey", "bitsecret", "placeholder", "12345678", "abcdefgh"} {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

// ownKey returns the key in an embedded store's folder, and makes it on first
// use. The store's lock keeps other nodes out.
func ownKey(dir string) ([]byte, error) {
	path := filepath.Join(dir, "signing.key")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key := ids.Random(keySize)
		for checkKey(key) != nil {
			key = ids.Random(keySize)
		}
		return key, embedded.ReplaceFile(path, []byte(base64.StdEncoding.EncodeToString(key)+"\n"))
	}
	if err != nil {
		return nil, err
	}
	key, err := ParseSigningKey(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; delete it, and the relay will make a new key without signing anyone out", path)
	}
	return key, nil
}
