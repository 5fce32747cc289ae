// Package link reads and writes Perch's links, as people paste them. The format
// of a session link is specified at perch.relay.v1.CreateLinkRequest.
package link

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
)

const (
	version      = 1
	checksumSize = 4
	viewSize     = 1 + ids.SecretSize + seal.KeySize
	controlSize  = viewSize + seal.KeySize

	hostCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_."
)

// No error quotes its link, which holds secrets.
var (
	errNotSession = errors.New("that is not a session link, which looks like https://RELAY/s/SESSION#KEYS")
	errNotLogin   = errors.New("that is not a login link, which looks like https://RELAY/login#CODE; ask the relay's operator for one (perch relay invite NAME)")
	errIsLogin    = errors.New(`that link signs a device in, and opens no session; give it to "perch login"`)
	errIsSession  = errors.New(`that link opens a session, and needs no login; give it to "perch watch" or a browser`)
	errCutOff     = errors.New("the link is cut off or mistyped; copy all of it, with the part after the #")
	errNewer      = errors.New("the link was made by a newer Perch; upgrade Perch")
	errAddress    = errors.New("a relay's address looks like https://relay.example.com or localhost:8080")
)

var base64url = base64.RawURLEncoding.Strict()

// A Session link opens one session.
type Session struct {
	Relay string
	ID    string
	// Secret and Read are unset in a session's plain URL, which has no keys.
	Secret string
	Read   *seal.Key
	// Control is also unset in a view link.
	Control *seal.Key
}

func (s Session) String() string {
	plain := s.Relay + "/s/" + s.ID
	if s.Read == nil {
		return plain
	}
	secret, _ := base64url.DecodeString(s.Secret)
	body := slices.Concat([]byte{version}, secret, s.Read.Bytes())
	if s.Control != nil {
		body = append(body, s.Control.Bytes()...)
	}
	return plain + "#" + base64url.EncodeToString(append(body, checksum(s.ID, body)...))
}

// ParseSession reads a session link, also as it is embedded, or a session's plain URL.
func ParseSession(text string) (Session, error) {
	address, fragment, hasKeys := split(text)
	at := max(strings.LastIndex(address, "/s/"), strings.LastIndex(address, "/embed/"))
	if at < 0 && (strings.HasSuffix(address, "/login") || strings.HasSuffix(address, "/pair")) {
		return Session{}, errIsLogin
	}
	relay, err := parseRelay(address[:max(at, 0)])
	if err != nil {
		return Session{}, errNotSession
	}
	s := Session{Relay: relay, ID: strings.ToLower(strings.Split(address[at:], "/")[2])}
	if !ids.IsSession(s.ID) {
		return Session{}, errCutOff
	}
	if !hasKeys {
		return s, nil
	}
	switch body := checkedBody(s.ID, fragment); {
	case len(body) == 0:
		return Session{}, errCutOff
	case body[0] != version:
		return Session{}, errNewer
	case len(body) != viewSize && len(body) != controlSize:
		return Session{}, errCutOff
	default:
		s.Secret = base64url.EncodeToString(body[1 : 1+ids.SecretSize])
		s.Read = seal.NewKey(s.ID, [seal.KeySize]byte(body[1+ids.SecretSize:]))
		if len(body) == controlSize {
			s.Control = seal.NewKey(s.ID, [seal.KeySize]byte(body[viewSize:]))
		}
		return s, nil
	}
}

// checkedBody returns what a fragment's checksum covers, or nil. The checksum is
// what tells the link's end from words that follow it.
func checkedBody(session, fragment string) []byte {
	for _, size := range []int{base64url.DecodedLen(len(fragment)) - checksumSize, controlSize, viewSize} {
		if size <= 0 {
			return nil
		}
		if raw := leading(fragment, size+checksumSize); raw != nil && bytes.Equal(raw[size:], checksum(session, raw[:size])) {
			return raw[:size]
		}
	}
	return nil
}

func checksum(session string, body []byte) []byte {
	sum := sha256.Sum256(slices.Concat([]byte(session), body))
	return sum[:checksumSize]
}

// ParseLogin reads a login link.
func ParseLogin(text string) (relay, invite string, err error) { return parseSecret(text, "/login") }

// Pairing returns a pairing link.
func Pairing(relay, secret string) string { return relay + "/pair#" + secret }

// IsPairing reports whether text is meant as a pairing link.
func IsPairing(text string) bool {
	address, _, _ := split(text)
	return strings.HasSuffix(address, "/pair")
}

// ParsePairing reads a pairing link.
func ParsePairing(text string) (relay, secret string, err error) { return parseSecret(text, "/pair") }

// ParseCode reads an invite, alone or in its login link.
func ParseCode(text string) (string, error) {
	text = Clean(text)
	return checkSecret(text[strings.LastIndex(text, "#")+1:])
}

func checkSecret(fragment string) (string, error) {
	raw := leading(fragment, ids.SecretSize)
	if raw == nil {
		return "", errCutOff
	}
	return base64url.EncodeToString(raw), nil
}

func parseSecret(text, path string) (relay, secret string, err error) {
	address, fragment, _ := split(text)
	address, ok := strings.CutSuffix(address, path)
	if relay, err = parseRelay(address); err != nil || !ok {
		if _, err := ParseSession(text); err == nil {
			return "", "", errIsSession
		}
		return "", "", errNotLogin
	}
	secret, err = checkSecret(fragment)
	return relay, secret, err
}

// ParseRelay returns a relay's URL in its one spelling, with no default port or
// final slash. With no scheme it is https, or http on loopback.
func ParseRelay(text string) (string, error) { return parseRelay(Clean(text)) }

// parseRelay does not clean, since inside a link a path may end in punctuation.
func parseRelay(text string) (string, error) {
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return "", errAddress
	}
	host := strings.ToLower(u.Hostname())
	ip := net.ParseIP(host)
	if ip == nil {
		// Unlike idna.Lookup, this allows the underscores that containers' names have.
		host, err = idna.New(idna.MapForLookup(), idna.StrictDomainName(false)).ToASCII(host)
		if host = strings.TrimRight(host, "."); err != nil || host == "" || strings.Trim(host, hostCharacters) != "" {
			return "", errAddress
		}
	}
	if !hasScheme && (host == "localhost" || ip.IsLoopback()) {
		u.Scheme = "http"
	}
	usual := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	host = strings.TrimSuffix(net.JoinHostPort(host, cmp.Or(u.Port(), usual)), ":"+usual)
	relay := u.Scheme + "://" + host + strings.TrimRight(u.EscapedPath(), "/")
	if Clean(relay+"/") != relay+"/" {
		return "", errAddress // Its links would be read as another relay's.
	}
	return relay, nil
}
