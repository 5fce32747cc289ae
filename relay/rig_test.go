package relay_test

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/redistest"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	story   = wiretest.History{Name: "story", Size: 100}
	rewrite = wiretest.History{Name: "rewrite", Size: 100}
)

const (
	// slowBeat keeps timers out of a test: only messages move it on.
	slowBeat = time.Hour
	// quickBeat is for a test that waits for a timer.
	quickBeat = 200 * time.Millisecond
)

// A rig is a relay. On Redis, a and b are two nodes; otherwise they are one.
type rig struct {
	*testing.T
	config relay.Config
	redis  *redistest.Server
	a, b   *node
	log    *logBuffer
	// patience bounds each call and stream. A stream may last for a whole test.
	patience time.Duration
}

func onBothStores(t *testing.T, config relay.Config, test func(*rig)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(onDisk(t, config)) })
	t.Run("redis", func(t *testing.T) { test(onRedis(t, config)) })
}

func newRig(t *testing.T, config relay.Config) *rig {
	r := &rig{T: t, config: config, log: &logBuffer{}, patience: 4 * process.Patience}
	r.config.Logger = slog.New(slog.NewTextHandler(r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if config.Heartbeat == 0 {
		r.config.Heartbeat = slowBeat
	}
	t.Cleanup(func() {
		if text := r.log.String(); t.Failed() {
			t.Log(text[max(0, len(text)-3000):])
		}
	})
	return r
}

func onDisk(t *testing.T, config relay.Config) *rig {
	t.Parallel()
	r := newRig(t, config)
	r.config.DataDir = t.TempDir()
	r.a = r.start(r.config)
	r.b = r.a
	return r
}

func onRedis(t *testing.T, config relay.Config) *rig {
	t.Parallel()
	server := redistest.Start(t)
	r := onRedisAt(t, config, server.URL())
	r.redis = server
	return r
}

func onRedisAt(t *testing.T, config relay.Config, url string) *rig {
	r := newRig(t, config)
	r.config.RedisURL, r.config.SigningKey = url, ids.Random(32)
	r.a, r.b = r.start(r.config), r.start(r.config)
	return r
}

type logBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

// A node is a server, and a client at some address that reaches it.
type node struct {
	*relay.Server
	relayv1.RelayServiceClient
	conn *grpc.ClientConn
	addr string
}

func (r *rig) start(config relay.Config) *node {
	r.Helper()
	server, err := relay.New(config)
	r.ok(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.ok(err)
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	r.Cleanup(func() {
		r.ok(server.Shutdown(context.Background()))
		r.ok(<-served)
	})
	return r.via(&node{Server: server}, listener.Addr().String())
}

func (r *rig) via(n *node, addr string, options ...grpc.DialOption) *node {
	conn, err := grpc.NewClient(addr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(limits.StreamWindow), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(limits.Message)))...)
	r.ok(err)
	r.Cleanup(func() { conn.Close() })
	return &node{n.Server, relayv1.NewRelayServiceClient(conn), conn, addr}
}

func (n *node) admin(path string) (int, string) {
	recorder := httptest.NewRecorder()
	n.AdminHandler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder.Code, recorder.Body.String()
}

func (n *node) isReady() bool {
	code, _ := n.admin("/readyz")
	return code == http.StatusOK
}

// metric returns a series' value, or zero if it is not there.
func (n *node) metric(series string) (value float64) {
	_, page := n.admin("/metrics")
	if match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (.*)$`).FindStringSubmatch(page); match != nil {
		value, _ = strconv.ParseFloat(match[1], 64)
	}
	return value
}

// fetch makes an HTTP/1.1 request with headers as name and value.
func (r *rig) fetch(method, url string, body []byte, headers ...string) (*http.Response, string) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.as(""), method, url, bytes.NewReader(body))
	r.ok(err)
	for i := 0; i < len(headers); i += 2 {
		if headers[i+1] != "" {
			request.Header.Set(headers[i], headers[i+1])
		}
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	r.ok(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	r.ok(err)
	return response, string(text)
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) await(what string, condition func() bool) {
	r.Helper()
	process.Await(r, what, condition)
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// outcome names an error's reason, such as "FORBIDDEN", or is "OK".
func outcome(err error) string {
	if err == nil {
		return "OK"
	}
	if refusal := relayv1.RefusalOf(err); refusal != nil {
		return strings.TrimPrefix(refusal.GetReason().String(), "REASON_")
	}
	return err.Error()
}

func second[T any](_ T, err error) error { return err }

func (r *rig) refused(err error, reason string) {
	r.Helper()
	if outcome(err) != reason {
		r.Fatalf("got %s (%v), want %s", outcome(err), err, reason)
	}
}

// as returns a context for a call with a token.
func (r *rig) as(token string) context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), r.patience)
	r.Cleanup(cancel)
	if token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
}

// A holder is a device or a link.
type holder struct {
	secret string
	sender *relayv1.Sender
}

func newHolder(name string, role relayv1.Role) holder {
	secret := ids.NewSecret()
	return holder{secret, &relayv1.Sender{Id: ids.Credential(secret), Name: name, Role: role}}
}

func fingerprint(key string) []byte { return []byte(ids.Credential(key)[:16]) }

func (r *rig) invite(user string) string {
	r.Helper()
	// Invite would wait only briefly for a node to record its address.
	config := r.config
	config.PublicURL = cmp.Or(config.PublicURL, "http://"+r.a.addr)
	link, err := relay.Invite(r.as(""), config, user)
	r.ok(err)
	_, secret, _ := strings.Cut(link, "/login#")
	return secret
}

func (h holder) login(invite, key string) *relayv1.LoginRequest {
	return &relayv1.LoginRequest{Invite: invite, DeviceId: h.sender.GetId(), DeviceName: h.sender.GetName(), KeyFingerprint: fingerprint(key)}
}

// device signs in a new device, whose account key is named after its user.
func (r *rig) device(user string) holder {
	r.Helper()
	h := newHolder(user+"'s laptop", relayv1.Role_ROLE_OWNER)
	r.ok(second(r.a.Login(r.as(""), h.login(r.invite(user), user))))
	return h
}

func (r *rig) issue(h holder, session string, claim []byte) (string, error) {
	response, err := r.b.IssueToken(r.as(""), &relayv1.IssueTokenRequest{Secret: h.secret, SessionId: session, Claim: claim})
	return response.GetToken(), err
}

// token returns a link's token, or a device's for no session.
func (r *rig) token(h holder) string {
	r.Helper()
	token, err := r.issue(h, "", nil)
	r.ok(err)
	return token
}

// A session is an id and its owner's token.
type session struct {
	*rig
	id, owner string
	claim     []byte
	by        holder
}

func (r *rig) session() *session { return r.sessionOf(r.device("ann")) }

func (r *rig) sessionOf(device holder) *session {
	r.Helper()
	s := &session{rig: r, claim: ids.Random(32), by: device}
	s.id = ids.Session(ids.Random(ids.NonceSize), s.claim)
	var err error
	s.owner, err = r.issue(device, s.id, s.claim)
	r.ok(err)
	return s
}

func (s *session) link(role relayv1.Role, life time.Duration) holder {
	s.Helper()
	h := newHolder("guest", role)
	h.sender.ExpiresUnix = time.Now().Add(life).Unix()
	s.ok(second(s.a.CreateLink(s.as(s.owner), &relayv1.CreateLinkRequest{SessionId: s.id, Link: h.sender})))
	return h
}

func (s *session) revoke(link holder) {
	s.Helper()
	s.ok(second(s.a.RevokeLinks(s.as(s.owner), &relayv1.RevokeLinksRequest{SessionId: s.id, LinkId: link.sender.GetId()})))
}
