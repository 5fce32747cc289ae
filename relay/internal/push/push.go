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
	"strconv"
	"strings"
	"sync"
	"time"

	webpush "github.com/SherClockHolmes/webpush-go"
	"github.com/cenkalti/backoff/v7"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/metrics"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	// MaxSealed leaves room for the rest of a message in one record.
	MaxSealed = 1536
	// recordSize is what every message is padded to. The standard allows 4 KiB, but
	// Mozilla's service refuses that much for Firefox on Android.
	recordSize = 2 << 10
	// maxMessage is a record less its header, delimiter and tag.
	maxMessage = recordSize - 86 - 1 - 16
	// queueLength bounds the notifications that wait. Later ones are dropped.
	queueLength = 256
	workers     = 4
	sendTimeout = 10 * time.Second
	// retryFor bounds the retries for a service that is busy or failing.
	retryFor = 15 * time.Second
	// keepFor is how long a push service holds a message for a device that is off.
	keepFor = 4 * time.Hour
	// projectURL is the contact for a relay with no public https address. Apple
	// refuses a contact at localhost.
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
	if u, err := url.Parse(config.PublicURL); err != nil || u.Scheme != "https" || !strings.Contains(strings.TrimSuffix(u.Hostname(), ".localhost"), ".") {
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
	if slices.ContainsFunc(s.Services, func(origin string) bool {
		return strings.EqualFold(strings.TrimSuffix(origin, "/"), u.Scheme+"://"+u.Host)
	}) {
		return true
	}
	// Some builds of Chrome subscribe at jmt17.
	known := []string{".fcm.googleapis.com", ".jmt17.google.com", ".push.services.mozilla.com", ".push.apple.com", ".notify.windows.com"}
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
	if proto.Size(message) > maxMessage {
		s.Metrics.Pushed("dropped")
		return
	}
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
	gone, err := backoff.Retry(ctx, func() (bool, error) { return s.post(ctx, keys, j.message, to) },
		backoff.WithMaxTries(3), backoff.WithMaxElapsedTime(retryFor))
	if err != nil {
		return backoff.LastError(err)
	}
	if !gone {
		s.Metrics.Pushed("sent")
		return nil
	}
	s.Metrics.Pushed("dead")
	_, err = store.Update(ctx, s.Records, store.Users, j.user, func(user *store.User) (*store.User, error) {
		if user != nil && user.Devices[device].Push != nil && user.Devices[device].Push.Endpoint == to.Endpoint {
			user.Devices[device].Push.Dead = true
		}
		return user, nil
	})
	return err
}

// post makes one attempt, and reports whether the subscription has gone.
func (s *Sender) post(ctx context.Context, keys *keyPair, message *relayv1.PushMessage, to *store.Push) (gone bool, err error) {
	encode := base64.StdEncoding.EncodeToString
	response, err := webpush.SendNotificationWithContext(ctx, wire.Marshal(message),
		&webpush.Subscription{Endpoint: to.Endpoint, Keys: webpush.Keys{P256dh: encode(to.P256dh), Auth: encode(to.Auth)}},
		&webpush.Options{
			HTTPClient: s.client, Subscriber: s.PublicURL, VAPIDPublicKey: keys.Public, VAPIDPrivateKey: keys.Private,
			TTL: int(keepFor.Seconds()), Urgency: webpush.UrgencyHigh, RecordSize: recordSize,
			// A later message about a session replaces one that is still waiting.
			Topic: ids.Credential(message.GetSessionId()),
		})
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return false, withURL.Err // An endpoint is a secret, and stays out of the log.
	}
	if err != nil {
		return false, backoff.Permanent(err)
	}
	defer response.Body.Close()
	code := response.StatusCode
	err = fmt.Errorf("%s answered with status %d", response.Request.URL.Host, code)
	switch {
	case code < http.StatusMultipleChoices:
		return false, nil
	case code == http.StatusNotFound || code == http.StatusGone:
		return true, nil
	case code != http.StatusTooManyRequests && code < http.StatusInternalServerError:
		return false, backoff.Permanent(err)
	}
	if seconds, notSeconds := strconv.Atoi(response.Header.Get("Retry-After")); notSeconds == nil {
		err = backoff.RetryAfter(time.Duration(seconds)*time.Second, err)
	}
	return false, err
}
