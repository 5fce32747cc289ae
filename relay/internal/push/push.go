// Package push sends hosts' sealed notifications to their owners' browsers.
package push

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	webpush "github.com/SherClockHolmes/webpush-go"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	// MaxSealed leaves room for the rest of a push message's 4 KiB.
	MaxSealed = 3 << 10
	// queueLength bounds the notifications that wait. Later ones are dropped.
	queueLength = 256
	workers     = 4
	sendTimeout = 10 * time.Second
	// keepFor is how long a push service holds a message for a device that is off.
	keepFor = 4 * time.Hour
	// projectURL is the contact for a relay with no https address of its own.
	projectURL = "https://github.com/perch/perch"
)

// Config is what a sender is made of.
type Config struct {
	Records store.Records
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// PublicURL is given to push services as a contact.
	PublicURL string
	// Services are origins to accept beside those of the browsers' makers.
	Services []string
}

// Sender queues notifications and sends them in the background.
type Sender struct {
	Config
	client *http.Client
	queue  chan job
}

type job struct {
	user    string
	message *relayv1.PushMessage
}

// New returns a sender, which sends while Run does.
func New(config Config) *Sender {
	if !strings.HasPrefix(config.PublicURL, "https://") {
		config.PublicURL = projectURL
	}
	return &Sender{Config: config, queue: make(chan job, queueLength), client: &http.Client{
		Timeout:   sendTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute},
		// A redirect could lead anywhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Accepts reports whether an endpoint is at a known push service. A user chooses
// it, and must not be able to aim the relay at its own network.
func (s *Sender) Accepts(endpoint string) bool {
	u, err := url.Parse(endpoint)
	if err != nil || u.User != nil {
		return false
	}
	if slices.ContainsFunc(s.Services, func(origin string) bool { return strings.TrimSuffix(origin, "/") == u.Scheme+"://"+u.Host }) {
		return true
	}
	known := []string{".fcm.googleapis.com", ".push.services.mozilla.com", ".push.apple.com", ".notify.windows.com"}
	return u.Scheme == "https" && slices.ContainsFunc(known, func(domain string) bool { return strings.HasSuffix("."+u.Host, domain) })
}

// keyPair is the record of the VAPID keys, in unpadded base64url.
type keyPair struct {
	Private string `json:"private"`
	Public  string `json:"public"`
}

func (s *Sender) keys(ctx context.Context) (*keyPair, error) {
	return store.Update(ctx, s.Records, store.Settings, store.PushKey, func(keys *keyPair) (_ *keyPair, err error) {
		if keys == nil {
			keys = &keyPair{}
			keys.Private, keys.Public, err = webpush.GenerateVAPIDKeys()
		}
		return keys, err
	})
}

// PublicKey returns the key that browsers subscribe with. It is made on first use.
func (s *Sender) PublicKey(ctx context.Context) ([]byte, error) {
	keys, err := s.keys(ctx)
	if err != nil {
		return nil, err
	}
	return base64.RawURLEncoding.DecodeString(keys.Public)
}

// Notify queues a message for each of a user's subscriptions.
func (s *Sender) Notify(user string, message *relayv1.PushMessage) {
	select {
	case s.queue <- job{user, message}:
	default:
		s.Metrics.Pushed("dropped")
	}
}

// Run sends until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	defer s.client.CloseIdleConnections()
	var running sync.WaitGroup
	defer running.Wait()
	for range workers {
		running.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case j := <-s.queue:
					if err := s.sendAll(ctx, j); err != nil && ctx.Err() == nil {
						s.Metrics.Pushed("failed")
						s.Log.Warn("cannot send a push notification", "user", j.user, "error", err)
					}
				}
			}
		})
	}
}

func (s *Sender) sendAll(ctx context.Context, j job) error {
	user, err := store.Load[store.User](ctx, s.Records, store.Users, j.user)
	if user == nil {
		return err
	}
	for id, device := range user.Devices {
		if p := device.Push; p != nil && !p.Dead && s.Accepts(p.Endpoint) {
			err = errors.Join(err, s.send(ctx, j, id, p))
		}
	}
	return err
}

func (s *Sender) send(ctx context.Context, j job, device string, to *store.Push) error {
	keys, err := s.keys(ctx)
	if err != nil {
		return err
	}
	encode := base64.StdEncoding.EncodeToString
	response, err := webpush.SendNotificationWithContext(ctx, wire.Marshal(j.message),
		&webpush.Subscription{Endpoint: to.Endpoint, Keys: webpush.Keys{P256dh: encode(to.P256dh), Auth: encode(to.Auth)}},
		&webpush.Options{
			HTTPClient: s.client, Subscriber: s.PublicURL, VAPIDPublicKey: keys.Public, VAPIDPrivateKey: keys.Private,
			TTL: int(keepFor.Seconds()), Urgency: webpush.UrgencyHigh,
			// A later message about a session replaces one that is still waiting.
			Topic: ids.Credential(j.message.GetSessionId()),
		})
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err // An endpoint is a secret, and stays out of the log.
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusNotFound || code == http.StatusGone:
		s.Metrics.Pushed("dead")
		_, err = store.Update(ctx, s.Records, store.Users, j.user, func(user *store.User) (*store.User, error) {
			if user != nil && user.Devices[device].Push != nil && user.Devices[device].Push.Endpoint == to.Endpoint {
				user.Devices[device].Push.Dead = true
			}
			return user, nil
		})
		return err
	case code >= http.StatusMultipleChoices:
		return fmt.Errorf("%s answered with status %d", response.Request.URL.Host, code)
	}
	s.Metrics.Pushed("sent")
	return nil
}
