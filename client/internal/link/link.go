// Package link reads and writes Perch's links, as people paste them. The format
// of a session link is specified at perch.relay.v1.CreateLinkRequest.
package link

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
)

const (
	version      = 1
	checksumSize = 4
	viewSize     = 1 + ids.SecretSize + seal.KeySize
)

// No error quotes its link, which holds secrets.
var (
	errNotSession = errors.New("that is not a session link, which looks like https://RELAY/s/SESSION#KEYS")
	errNotLogin   = errors.New("that is not a login link, which looks like https://RELAY/login#CODE; ask the relay's operator for one (perch relay invite NAME)")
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

// ParseSession reads a session link or a session's plain URL.
func ParseSession(text string) (Session, error) {
	address, fragment, hasKeys := strings.Cut(Clean(text), "#")
	address, _, _ = strings.Cut(address, "?")
	at := strings.LastIndex(address, "/s/")
	if at < 0 {
		return Session{}, errNotSession
	}
	relay, err := ParseRelay(address[:at])
	if err != nil {
		return Session{}, errNotSession
	}
	id, _, _ := strings.Cut(address[at+len("/s/"):], "/")
	s := Session{Relay: relay, ID: strings.ToLower(id)}
	if !ids.IsSession(s.ID) {
		return Session{}, errCutOff
	}
	if !hasKeys {
		return s, nil
	}
	raw, err := base64url.DecodeString(fragment)
	if err != nil || len(raw) <= checksumSize {
		return Session{}, errCutOff
	}
	body, sum := raw[:len(raw)-checksumSize], raw[len(raw)-checksumSize:]
	switch {
	case !bytes.Equal(sum, checksum(s.ID, body)):
		return Session{}, errCutOff
	case body[0] != version:
		return Session{}, errNewer
	case len(body) == viewSize+seal.KeySize:
		s.Control = seal.NewKey(s.ID, [seal.KeySize]byte(body[viewSize:]))
	case len(body) != viewSize:
		return Session{}, errCutOff
	}
	s.Secret = base64url.EncodeToString(body[1 : 1+ids.SecretSize])
	s.Read = seal.NewKey(s.ID, [seal.KeySize]byte(body[1+ids.SecretSize:]))
	return s, nil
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
	address, _, _ := strings.Cut(Clean(text), "#")
	return strings.HasSuffix(strings.TrimRight(address, "/"), "/pair")
}

// ParsePairing reads a pairing link.
func ParsePairing(text string) (relay, secret string, err error) { return parseSecret(text, "/pair") }

// ParseCode reads an invite, alone or in its login link.
func ParseCode(text string) (string, error) {
	text = Clean(text)
	return checkSecret(text[strings.LastIndex(text, "#")+1:])
}

func checkSecret(secret string) (string, error) {
	if raw, err := base64url.DecodeString(secret); err != nil || len(raw) != ids.SecretSize {
		return "", errCutOff
	}
	return secret, nil
}

func parseSecret(text, path string) (relay, secret string, err error) {
	address, secret, _ := strings.Cut(Clean(text), "#")
	address, ok := strings.CutSuffix(strings.TrimRight(address, "/"), path)
	if relay, err = ParseRelay(address); err != nil || !ok {
		return "", "", errNotLogin
	}
	secret, err = checkSecret(secret)
	return relay, secret, err
}

// ParseRelay returns a relay's URL in its one spelling, with no final slash.
// With no scheme it is https, or http on loopback.
func ParseRelay(text string) (string, error) {
	text = Clean(text)
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return "", errAddress
	}
	u.Host = strings.ToLower(u.Host)
	if !hasScheme && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		u.Scheme = "http"
	}
	return u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/"), nil
}

// Clean undoes what chat programs, mail and prose do to a link or an id: line
// breaks and invisible characters in it, quotes and punctuation around it.
func Clean(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text)
	return strings.TrimRight(strings.TrimLeft(text, "\"'`<(“‘«"), "\"'`>)”’».,;!")
}
