package redis

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/perch/perch/relay/internal/pemfile"
)

const (
	standalone = ""
	sentinel   = "sentinel"
	cluster    = "cluster"
)

var errMalformed = errors.New("the Redis URL must look like redis://USER:PASSWORD@HOST:PORT/DB, with rediss for TLS and +sentinel or +cluster after the scheme")

// settings is what a URL says.
type settings struct {
	mode    string
	prefix  string
	options goredis.UniversalOptions
}

// parseURL reads redis[s][+sentinel|+cluster]://USER:PASSWORD@HOST:PORT/DB?OPTIONS.
// A password that makes it no URL, as generated ones often do, is taken as it
// stands, up to the last @. Errors never repeat the URL.
func parseURL(text string) (settings, error) {
	s, err := parseEncoded(text)
	scheme, rest, _ := strings.Cut(text, "://")
	if at := strings.LastIndex(rest, "@"); err != nil && at >= 0 {
		user, password, found := strings.Cut(rest[:at], ":")
		if literal, literalErr := parseEncoded(scheme + "://" + url.UserPassword(user, password).String() + rest[at:]); found && (literalErr == nil || errors.Is(err, errMalformed)) {
			return literal, literalErr
		}
	}
	return s, err
}

func parseEncoded(text string) (settings, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.Contains(text, "#") || strings.Contains(u.Path, "@") {
		return settings{}, errMalformed
	}
	scheme, mode, _ := strings.Cut(u.Scheme, "+")
	db, dbErr := strconv.ParseUint(cmp.Or(strings.Trim(u.Path, "/"), "0"), 10, 16)
	// Only in a form is a plus a space. Here it may be in a password or a path.
	query, queryErr := url.ParseQuery(strings.NewReplacer("+", "%2B", ";", "%3B").Replace(u.RawQuery))
	if scheme != "redis" && scheme != "rediss" || !slices.Contains([]string{standalone, sentinel, cluster}, mode) || dbErr != nil || queryErr != nil {
		return settings{}, errMalformed
	}
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}

	s := settings{mode: mode, prefix: cmp.Or(strings.TrimSuffix(take("prefix"), ":"), "perch") + ":", options: goredis.UniversalOptions{
		Username: u.User.Username(), DB: int(db),
		// Version 2 has no push messages for the client to look for.
		Protocol: 2, DisableIdentity: true, ContextTimeoutEnabled: true,
		DialTimeout: 2 * time.Second, DialerRetries: 1, ReadTimeout: callTimeout / 2, MaxRedirects: 8,
	}}
	s.options.Password, _ = u.User.Password()
	addrs, port := strings.Split(u.Host, ","), "6379"
	if mode != standalone {
		addrs = append(addrs, query["addr"]...)
		query.Del("addr")
	}
	if mode == sentinel {
		s.options.MasterName, port = take("master_name"), "26379"
		s.options.SentinelUsername, s.options.SentinelPassword = take("sentinel_username"), take("sentinel_password")
	}
	for _, addr := range addrs {
		host := url.URL{Host: addr}
		if host.Hostname() == "" {
			return settings{}, errMalformed
		}
		s.options.Addrs = append(s.options.Addrs, net.JoinHostPort(host.Hostname(), cmp.Or(host.Port(), port)))
	}
	if scheme == "rediss" {
		if s.options.TLSConfig, err = loadTLS(take("ca_file"), take("cert_file"), take("key_file")); err != nil {
			return s, fmt.Errorf("cannot set up TLS to Redis: %w", err)
		}
	}

	switch {
	case len(query) > 0:
		return s, errors.New("the Redis URL has an option that its scheme does not take; the options are prefix, " +
			"addr with +sentinel or +cluster, master_name, sentinel_username and sentinel_password with +sentinel, " +
			"and ca_file, cert_file and key_file with rediss")
	case mode == standalone && len(addrs) > 1:
		return s, errors.New("a Redis URL with several addresses needs the scheme redis+sentinel or redis+cluster")
	case mode == sentinel && s.options.MasterName == "":
		return s, errors.New("a Sentinel URL needs the master's name: add ?master_name=NAME")
	case mode == cluster && db != 0:
		return s, errors.New("a Redis Cluster has no database numbers; use ?prefix=NAME to keep relays apart")
	case strings.ContainsAny(s.prefix, "{}"):
		return s, errors.New("a Redis key prefix cannot hold braces, which would put every key in one slot")
	}
	return s, nil
}

func loadTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		authorities, err := pemfile.Read(caFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := pemfile.Pair(certFile, keyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{*pair}
	}
	return config, nil
}

func (s settings) client() goredis.UniversalClient {
	switch s.mode {
	case sentinel:
		return goredis.NewFailoverClient(s.options.Failover())
	case cluster:
		return goredis.NewClusterClient(s.options.Cluster())
	default:
		return goredis.NewClient(s.options.Simple())
	}
}
