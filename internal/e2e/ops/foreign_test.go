//go:build unix

package ops

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/redistest"
)

func post(t *testing.T, client *http.Client, url, body string, headers ...string) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := client.Do(request)
	must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func issueToken(t *testing.T, client *http.Client, relay string, m *process.Machine, session string) string {
	var login struct{ Data struct{ Secret string } }
	must(t, json.Unmarshal([]byte(read(t, m.Home, "login.json")), &login))
	var issued struct{ Token string }
	request := fmt.Sprintf(`{"secret": %q, "sessionId": %q}`, login.Data.Secret, session)
	must(t, json.NewDecoder(post(t, client, relay+"/perch.relay.v1.RelayService/IssueToken", request).Body).Decode(&issued))
	return issued.Token
}

func watchRequest(session string) string {
	return fmt.Sprintf(`{"protocol": {"version": 1}, "sessionId": %q}`, session)
}

func TestServerSentEventsResumeRefuseAndSayGoodbye(t *testing.T) {
	t.Parallel()
	relay, m := startNode(t), newMachine(t)
	m.Run("login", relay.invite())
	session, _ := converse(t, m)
	base := "http://" + relay.address
	bearer := "Authorization: Bearer " + issueToken(t, http.DefaultClient, base, m, session)
	whole := func(response *http.Response) string {
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return response.Status + "\n" + string(body)
	}
	open := func(query string, headers ...string) *http.Response {
		return post(t, http.DefaultClient, base+"/sse/watch"+query, watchRequest(session), headers...)
	}

	first := whole(open("?poll=50000", bearer))
	matches(t, first, `(?s)^200.*"opened".*\nid: \d+:\w{32}\ndata: .*?"seq": ?"1"`)
	last := regexp.MustCompile(`(?s).*\nid: ((\d+):\w+)`).FindStringSubmatch(first)
	m.Run("send", session, "say 1")
	var seq int
	fmt.Sscan(last[2], &seq)
	matches(t, whole(open("?poll=50000", bearer, "Last-Event-ID: "+last[1])), fmt.Sprintf(`^200.*\n.*\n\nid: .*\ndata: \{"events": ?\[\{"seq": ?"%d"`, seq+1))

	matches(t, whole(open("")), `^401`)
	matches(t, whole(open("?poll=soon", bearer)), `^400.*\n.*milliseconds`)
	matches(t, whole(open("", bearer, "Last-Event-ID: seven")), `^400.*\n.*Last-Event-ID`)
	matches(t, whole(open("", bearer, "Last-Event-ID: 1:"+strings.Repeat("ab", 16))), `^400.*\n.*history has changed`)
	matches(t, relay.metrics(), `(?s)\nperch_delivery_seconds_count \d.*\nperch_resets_total 1\n`)

	stream := open("", bearer)
	relay.restart()
	matches(t, whole(stream), `REASON_DRAINING.*\n\n$`)
}

func TestOnlyATrustedProxyNamesTheClient(t *testing.T) {
	t.Parallel()
	for trusted, want := range map[string]string{"127.0.0.1": "198.51.100.7", "10.0.0.0/8": "127.0.0.1"} {
		relay := startNode(t, "--trusted-proxy", trusted)
		_, invite, _ := strings.Cut(relay.invite(), "#")
		login := fmt.Sprintf(`{"invite": %q, "deviceId": %q, "deviceName": "laptop", "keyFingerprint": "AAAAAAAAAAAAAAAAAAAAAA"}`, invite, strings.Repeat("ab", 16))
		post(t, http.DefaultClient, "http://"+relay.address+"/perch.relay.v1.RelayService/Login", login, "X-Forwarded-For: 198.51.100.7")
		if got := relay.Says(`signed in.*address=(\S+)\s`); got != want {
			t.Errorf("trusting %s, the log has %s, want %s", trusted, got, want)
		}
	}
}

func TestHeavyCurlAndGrpcurlReadASessionAsTheDocsSay(t *testing.T) {
	need.Heavy(t)
	t.Parallel()
	need.Program(t, "curl")
	need.Program(t, "node")
	ca, redis, m := newAuthority(t), redistest.Start(t), newMachine(t)
	relay := startNode(t, ca.relayFlags("--redis", redis.URL())...)
	m.Run("login", "--ca", ca.file, relay.invite())
	session, watch := converse(t, m)
	m.Run("send", session, "grüße")
	watch.Prints(`"reply".*grüße`)

	const page = "protocol.md"
	// A busy machine can spend the page's few seconds on connecting.
	watching := adapt(t, documented(t, page, "sse/watch"), "-max-time 3", "-max-time 20")
	script := command(t, "bash", "-eu", "-c", documented(t, page, "ListSessions")+watching)
	script.Env = append(script.Env, "RELAY=https://"+relay.address, "PERCH_HOME="+m.Home, "LINK="+m.Run("share", session),
		"CURL_CA_BUNDLE="+ca.file, "SSL_CERT_FILE="+ca.file)
	write(t, script.Dir, "unseal.mjs", documented(t, page, "// unseal.mjs"))
	grpcurl := tool(t, "grpcurl")
	process.Start(t, script).Succeeds()
	for _, client := range []string{"curl", "grpcurl"} {
		matches(t, read(t, script.Dir, client+"-sessions.json"), session)
		matches(t, read(t, script.Dir, client+"-events.txt"), `^\d+ prompt: say 1\n\d+ reply: line 1\s+\d+ prompt: grüße\n\d+ reply: heard: grüße\s+$`)
	}

	health := func() string {
		return run(t, "", grpcurl, "-cacert", ca.file, relay.address, "grpc.health.v1.Health/Check").Succeeds()
	}
	matches(t, health(), `"SERVING"`)
	redis.Kill()
	process.Await(t, "the health service to follow the store", func() bool { return strings.Contains(health(), "NOT_SERVING") })
}
