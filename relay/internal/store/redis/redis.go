// Package redis is the store that any number of nodes share: Redis 7 or later,
// alone, under Sentinel or as a Cluster.
//
// After the prefix, the keys are:
//
//	session:{ID}:meta      hash: owner, epoch, head, presence, state and pins
//	session:{ID}:log       stream: a batch of events in each entry
//	session:{ID}:inbox     hash: commands
//	session:{ID}:audience  hash: each node's viewers
//	session:{ID}:links     sorted set: links, by expiry
//	sessions:USER          sorted set: an index that hosts keep repairing
//	user:USER              the account key's fingerprint, and the devices
//	credential:ID          a device or link
//	signon:IDENTITY        the user that a provider's account belongs to
//	invite:ID, setting:NAME, revoked, format
//
// Any one key may vanish. A session's loss is refilled by its host, and an
// account's fails closed.
package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/perch/perch/relay/internal/store"
)

// callTimeout bounds a call with all its retries.
const callTimeout = 4 * time.Second

// Store implements store.Store.
type Store struct {
	settings
	retention  store.Retention
	redis      goredis.UniversalClient
	lua        scripts
	subscriber *subscriber
	// Small calls share a pipeline, which leaves at once or after a tick.
	prompt, unhurried pipeline
	log               *slog.Logger

	format  formatGate
	revoked recentRevocations
	// lagUntil is when to wait for replicas again, in Unix milliseconds.
	lagUntil atomic.Int64
}

// Open checks a URL and returns a store, which connects when it is first used.
func Open(url string, retention store.Retention, log *slog.Logger) (*Store, error) {
	settings, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	// The client would otherwise write each failed dial to stderr.
	goredis.SetLogger(debugLogger{log})
	s := &Store{settings: settings, retention: retention, redis: settings.client(), lua: loadScripts(), log: log}
	s.unhurried.Gather = store.Tick
	s.redis.AddHook(&s.format)
	s.redis.AddHook(callHook{})
	// Channels ignore database numbers, so the number is part of their names.
	s.subscriber = newSubscriber(s.redis, fmt.Sprintf("%s%d:", s.prefix, s.options.DB), log)
	return s, nil
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.subscriber.stop()
	defer s.subscriber.wait()
	return s.redis.Close()
}

// Check implements store.Store. It also mends what a failover did to revocations.
func (s *Store) Check(ctx context.Context) error {
	keys := []string{s.prefix + "format"}
	if s.mode != cluster {
		// A Cluster refuses two keys in different slots, which gives it away.
		keys = append(keys, s.prefix+"revoked")
	}
	format, err := s.lua.check.Run(context.WithValue(ctx, checkingKey{}, true), s.redis, keys, store.Format, s.subscriber.channel(store.ToHost(""))).Text()
	if err == nil {
		err := store.CheckFormat(format)
		if s.format.found.Store(&err); err != nil {
			return err
		}
		return s.restoreRevocations(ctx)
	}
	where := "Redis at " + strings.Join(s.options.Addrs, ", ")
	if advice := adviceFor(err); advice != "" {
		return fmt.Errorf("%w: %s: %w; %s", store.ErrUnusable, where, err, advice)
	}
	return fmt.Errorf("%s: %w", where, err)
}

// adviceFor says how to mend a fault of the settings, and is empty for a fault
// that may pass.
func adviceFor(err error) string {
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case badCertificate:
		return "give its certificate authority with ?ca_file=PATH"
	case goredis.IsAuthError(err) || says("AUTH <password>"):
		return "check the user and password in the Redis URL, where a % in a password is written %25"
	case goredis.IsPermissionError(err) || says("NOPERM"):
		return "let the user run every command that is not dangerous, on the keys and channels under the prefix"
	case says("CROSSSLOT"):
		return "it is a Cluster, so use the scheme redis+cluster"
	case says("cluster support disabled"):
		return "it is not a Cluster, so use the scheme redis"
	case says("unknown command") || says("DB index"):
		return "check the database number, and that the scheme is redis+sentinel for a sentinel and only then"
	case says("Error compiling script"):
		return "Perch needs Redis 7 or later"
	}
	return ""
}

type debugLogger struct{ log *slog.Logger }

func (l debugLogger) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, fmt.Sprintf(format, args...))
}

func (s *Store) key(session, part string) string {
	return s.prefix + "session:{" + session + "}:" + part
}

// get returns nil for a key that is not there.
func (s *Store) get(ctx context.Context, name string) ([]byte, error) {
	value, err := s.redis.Get(ctx, s.prefix+name).Bytes()
	if errors.Is(err, goredis.Nil) {
		return nil, nil
	}
	return value, err
}

// text and number read the parts of a script's reply.
func text(v any) string {
	s, _ := v.(string)
	return s
}

func number(v any) int64 {
	n, _ := v.(int64)
	return n
}
