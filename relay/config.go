package relay

import (
	"cmp"
	"errors"
	"log/slog"
	"net/url"
	"path"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"github.com/perch/perch/internal/limits"
)

// DefaultMaxSessions is how many sessions a user may have on a relay.
const DefaultMaxSessions = 10_000

// Config holds a node's settings. One of DataDir and RedisURL is needed, and
// zero is the default for the rest.
type Config struct {
	// DataDir is the folder of the embedded store, which serves one node.
	DataDir string
	// RedisURL names the Redis that any number of nodes share. Its scheme is
	// redis, redis+sentinel or redis+cluster, with rediss for TLS.
	RedisURL string
	// PublicURL is where people reach the relay, and may have a path. The default
	// is the address of the first TCP listener.
	PublicURL string
	// Hosts are further names under which the relay answers on a loopback
	// address, where it otherwise refuses domain names but PublicURL's.
	Hosts []string
	// SigningKey signs tokens: see ParseSigningKey. With Redis every node needs
	// the same one. The embedded store makes its own.
	SigningKey []byte
	// OldSigningKeys are accepted but not signed with, so that keys can rotate.
	OldSigningKeys [][]byte
	// OIDC turns on single sign-on. Invites work with or without it.
	OIDC OIDC
	// PushServices are origins, such as https://push.example.com, to which the
	// relay sends Web Push beside the services of the browsers' makers.
	PushServices []string
	// MaxSessions bounds each user's sessions: DefaultMaxSessions by default.
	MaxSessions int
	// MaxStorage bounds the bytes of each user's sessions: 1 GiB by default, or two
	// full logs if RetentionBytes makes that more.
	MaxStorage int64
	// AccessTTL is a token's life: 15 minutes by default.
	AccessTTL time.Duration
	// Heartbeat is the time between heartbeats: 3 seconds by default.
	Heartbeat time.Duration
	// RetentionBytes is how much of each log is kept: 64 MiB by default.
	RetentionBytes int64
	// RetentionTime is how long a session is kept after its host has left, if no
	// link to it lives longer: 7 days by default.
	RetentionTime time.Duration
	Network
	// Logger is slog.Default if nil.
	Logger *slog.Logger
}

// resolve checks the settings and fills in the defaults.
func (c Config) resolve() (Config, url.URL, error) {
	c.RedisURL, c.Hosts, c.PushServices = tidy(c.RedisURL), nonBlank(c.Hosts), nonBlank(c.PushServices)
	c.AccessTTL = cmp.Or(c.AccessTTL, limits.AccessTTL)
	c.Heartbeat = cmp.Or(c.Heartbeat, limits.Heartbeat)
	c.RetentionBytes = cmp.Or(c.RetentionBytes, limits.Retention)
	c.RetentionTime = cmp.Or(c.RetentionTime, limits.RetentionTime)
	c.MaxSessions = cmp.Or(c.MaxSessions, DefaultMaxSessions)
	c.MaxStorage = cmp.Or(c.MaxStorage, max(limits.UserStorage, 2*c.RetentionBytes))
	c.Logger = cmp.Or(c.Logger, slog.Default())
	public, err := parsePublicURL(c.PublicURL)
	switch {
	case (c.DataDir == "") == (c.RedisURL == ""):
		err = errors.New("a relay has one store: give it either a data folder or a Redis URL")
	case min(c.AccessTTL, c.Heartbeat, c.RetentionTime) < time.Millisecond || c.RetentionBytes < 0 || c.MaxSessions < 0 || c.MaxStorage < 0:
		err = errors.New("the token life, the heartbeat, retention and the quotas must be positive")
	}
	return c, public, err
}

func parsePublicURL(text string) (url.URL, error) {
	if text = tidy(text); text == "" {
		return url.URL{}, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return url.URL{}, errors.New("the public URL must be http:// or https://, a host and an optional path, such as https://perch.example.com")
	}
	// Browsers send a name in another script as Punycode.
	if ascii, err := idna.Lookup.ToASCII(u.Hostname()); err == nil {
		u.Host = strings.Replace(u.Host, u.Hostname(), ascii, 1)
	}
	return url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: strings.TrimSuffix(path.Clean("/"+u.Path), "/")}, nil
}
