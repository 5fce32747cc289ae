package relay_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gobwas/ws/wsutil"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/wire"
)

func TestEveryTransportWorksUnderASubPath(t *testing.T) {
	r := onDisk(t, relay.Config{PublicURL: " https://Perch.test/tools/perch/ \n"})
	link, err := relay.Invite(r.as(""), relay.Config{DataDir: r.config.DataDir}, "ann")
	r.ok(err)
	equal(r, link+" is under the public URL", strings.HasPrefix(link, "https://perch.test/tools/perch/login#"), true)

	s := r.session()
	history := &relayv1.HistoryRequest{SessionId: s.id}
	for _, prefix := range []string{"/tools/perch", ""} {
		r.ok(r.a.conn.Invoke(r.as(s.owner), prefix+servicePath+"History", history, &relayv1.HistoryResponse{}))
		r.ok(r.connect("http://"+r.a.addr+prefix+servicePath+"History", "json", s.owner, history, "Origin", "https://perch.test"))
		conn, err := r.socket("ws://" + r.a.addr + prefix + "/ws/watch")
		r.ok(err)
		wsutil.WriteClientBinary(conn, wire.Marshal(&relayv1.SocketHello{Token: s.owner, Watch: s.from(1)}))
		r.ok(second(socketViewer(r, conn).open()))
		for _, page := range []string{"/", "/s/" + s.id} {
			response, _ := r.fetch(http.MethodGet, "http://"+r.a.addr+prefix+page, nil)
			equal(r, "the type of "+prefix+page, strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"), true)
		}
	}
	response, _ := r.fetch(http.MethodGet, "http://"+r.a.addr+"/tools/perch", nil)
	equal(r, "the redirect", response.Header.Get("Location"), "/tools/perch/")
}

func TestALoopbackRelayAnswersOnlyToItsOwnNames(t *testing.T) {
	r := onDisk(t, relay.Config{PublicURL: "http://perch.test:7420", Hosts: []string{"Other.test"}})
	for host, want := range map[string]int{
		"perch.test:7420": 200, "PERCH.test.": 200, "other.test": 200, "localhost:1": 200, "app.localhost": 200,
		"192.168.1.20:7420": 200, "[::1]:7420": 200, "upstream": 200,
		"rebound.test": 403, "perch.test.rebound.test": 403, "127.0.0.1.rebound.test:7420": 403, "rebound.": 403,
	} {
		response, _ := r.fetch(http.MethodGet, "http://"+r.a.addr+"/", nil, "Host", host, "Origin", "http://"+host)
		equal(r, "the status for "+host, response.StatusCode, want)
	}
}

func TestBadRequestsOverHTTPGetARefusal(t *testing.T) {
	r := onDisk(t, relay.Config{})
	s := r.session()
	url := "http://" + r.a.addr + servicePath
	r.ok(r.connect(url+"Send", "json", s.owner, s.command(strings.Repeat("x", limits.Command-200))))
	equal(r, "gRPC on HTTP/1.1 is told to stop", relayv1.RefusalOf(r.connect(url+"History", "grpc", s.owner, &relayv1.HistoryRequest{})), nil)
	r.refused(r.connect(url+"History", "json", s.owner, &relayv1.HistoryRequest{SessionId: "../other"}), "INVALID")

	conn, err := r.socket("ws://" + r.a.addr + "/ws/watch")
	r.ok(err)
	wsutil.WriteClientText(conn, []byte("hello"))
	r.refused(second(socketViewer(r, conn).open()), "INVALID")
}

func TestAnInviteFindsTheAddressOfARunningNode(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		found := func() bool {
			link, _ := relay.Invite(r.as(""), r.config, "ann")
			base, _, _ := strings.Cut(link, "/login#")
			return base == "http://"+r.a.addr || base == "http://"+r.b.addr
		}
		r.await("an invite to a node", found)
		if r.redis != nil {
			r.redis.Do("FLUSHALL")
			r.await("an invite after a wipe", found)
		}
		r.refused(second(relay.Invite(r.as(""), r.config, " ")), "INVALID")
	})
}

func TestAPublicURLIsTakenAsPeopleTypeIt(t *testing.T) {
	t.Parallel()
	for typed, want := range map[string]string{
		"HTTPS://Perch.Test/":                 "https://perch.test",
		"\uFEFFhttps://perch.test:8443//\r\n": "https://perch.test:8443",
		"http://[::1]:7420/Tools/":            "http://[::1]:7420/Tools",
		"https://Bücher.test:8443/a b":        "https://xn--bcher-kva.test:8443/a%20b",
	} {
		link, err := relay.Invite(t.Context(), relay.Config{DataDir: t.TempDir(), PublicURL: typed}, "ann")
		if !strings.HasPrefix(link, want+"/login#") {
			t.Errorf("%q gave %q (%v), want %s", typed, link, err, want)
		}
	}
}

func TestAUsersNameIsInAnyScriptAndHasOneSpelling(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		for typed, want := range map[string]string{
			"\uFEFF田中\r\n": "田中", "Jose\u0301": "Jos\u00e9", "علی\u200cرضا": "علی\u200cرضا", "Ann@Team.test ": "ann@team.test", "../{a}*": "../{a}*",
		} {
			device := newHolder(typed, 0)
			response, err := r.b.Login(r.as(""), device.login(r.invite(typed), "key"))
			r.ok(err)
			equal(r, "the user", response.GetUser(), want)
			r.sessionOf(device).host(r.a, 1).store(story.Span(1, 1))
			r.ok(relay.RemoveUser(r.as(""), r.config, typed))
		}
		for _, typed := range []string{"a\nb", "\x1b[2J", "\xff"} {
			r.refused(second(relay.Invite(r.as(""), r.config, typed)), "INVALID")
		}
	})
}

func TestRootMayNotWriteToAnotherAccountsDataFolder(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	r := onDisk(t, relay.Config{})
	r.ok(os.Chown(filepath.Join(r.config.DataDir, "accounts.db"), 65532, 65532))
	err := second(relay.Invite(r.as(""), r.config, "ann"))
	equal(r, fmt.Sprint(err, " names the account"), strings.Contains(fmt.Sprint(err), "sudo -u '#65532'"), true)
}

func TestBadSettingsAreRefusedWithAdvice(t *testing.T) {
	t.Parallel()
	const redis = "redis://127.0.0.1:1" // Each is refused before any dial.
	for advice, config := range map[string]relay.Config{
		"one store":          {},
		"data folder or":     {DataDir: t.TempDir(), RedisURL: redis},
		"https://":           {DataDir: t.TempDir(), PublicURL: "perch.example.com"},
		"must be positive":   {DataDir: t.TempDir(), AccessTTL: -time.Second},
		"key is not set":     {RedisURL: redis},
		"too short":          {RedisURL: redis, SigningKey: ids.Random(31)},
		"example or a patte": {RedisURL: redis, SigningKey: make([]byte, 32)},
	} {
		if _, err := relay.New(config); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("got %v, want %q", err, advice)
		}
	}
}

func TestParseSigningKey(t *testing.T) {
	t.Parallel()
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for range 2000 {
		key, long := ids.Random(32), ids.Random(64)
		wrapped := encode(string(long))
		for text, want := range map[string][]byte{
			"\uFEFF" + encode(string(key)) + "\r\n":   key,
			base64.RawURLEncoding.EncodeToString(key): key,
			wrapped[:64] + "\n" + wrapped[64:] + "\n": long,
		} {
			if got, err := relay.ParseSigningKey(text); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%q gave %x, %v", text, got, err)
			}
		}
	}
	if _, err := relay.ParseSigningKey(encode(hex.EncodeToString([]byte("\x91\x0b\xe4\x37\x5c\xd2\x68\xaf\x13\x7e\xc9\x40\xb6\x2d\xf8\x85")))); err != nil {
		t.Errorf("random hex digits gave %v", err)
	}
	for _, text := range []string{
		"", " \n", "changeme", "$(openssl rand -base64 32)", encode(string(ids.Random(16))),
		encode(strings.Repeat("\x00", 32)), encode(strings.Repeat("secret", 6)), encode("0123456789abcdef0123456789abcdef"),
		encode("please-change-me-before-going-to-production"), "REPLACE-ME-WITH-32-OR-MORE-RANDOM-BYTES-IN-BASE64-XY",
		"AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=",
	} {
		if _, err := relay.ParseSigningKey(text); err == nil || !strings.Contains(err.Error(), "openssl rand") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
