//go:build unix

package ops

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/redistest"
)

// A site is two nodes on one Redis, and an address for a proxy in front of them.
type site struct {
	ca         *authority
	front, url string
	nodes      [2]*node
}

func newSite(t *testing.T, path string) *site {
	s, redis := &site{ca: newAuthority(t), front: freeAddress(t)}, redistest.Start(t)
	s.url = "https://localhost:" + portOf(s.front) + path
	for i := range s.nodes {
		s.nodes[i] = startNode(t, "--redis", redis.URL(), "--public-url", s.url, "--trusted-proxy", "127.0.0.1")
	}
	return s
}

func (s *site) adapt(t *testing.T, config string, more ...string) string {
	return adapt(t, config, append(more, "10.0.0.11:7420", s.nodes[0].address, "10.0.0.12:7420", s.nodes[1].address,
		"perch.example.com", "localhost", "/etc/perch/fullchain.pem", s.ca.certFile, "/etc/perch/privkey.pem", s.ca.keyFile)...)
}

func (s *site) signIn(t *testing.T, proxy *process.Process) *process.Machine {
	awaitPort(t, proxy, s.front)
	process.Await(t, "the web app", func() bool {
		status, _ := get(s.ca.client(), s.url+"/")
		return status == http.StatusOK
	})
	m := newMachine(t)
	m.Run("login", "--ca", s.ca.file, s.nodes[0].invite())
	return m
}

func (s *site) startNginx(t *testing.T, more ...string) *process.Process {
	dir := t.TempDir()
	server := s.adapt(t, documented(t, "networks.md", "# perch.conf"), append(more, "listen 443", "listen "+s.front, "client_max_body_size 12m;", "")...)
	config := "daemon off; master_process off; pid pid; events {} http { access_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += kind + "_temp_path " + kind + ";\n"
	}
	return run(t, "", need.Program(t, "nginx"), "-e", "stderr", "-p", dir, "-c", write(t, dir, "nginx.conf", config+server+"}"))
}

// rollNodes restarts each node in the middle of a burst that is over nginx's
// limit on a body, and checks that nothing was lost or repeated.
func (s *site) rollNodes(t *testing.T, m *process.Machine) {
	const burst = 400
	session, agent := host(t, m)
	watch := m.Start("watch", "--json", session)
	var sent []string
	for round, n := range slices.Concat(s.nodes[:], s.nodes[:1]) {
		prompt := fmt.Sprintf("say %d 4000; round %d; ask", burst, round)
		sending := m.Start("send", session, prompt)
		watch.Prints(fmt.Sprintf(`line %d\b`, round*burst+1))
		n.restart()
		sending.Succeeds()
		watch.Prints(fmt.Sprintf(`"subject": ?"%s"`, prompt))
		m.Run("approve", session)
		process.Await(t, "the approval", func() bool { return strings.Count(watch.Stdout(), "allowed: true") == round+1 })
		sent = append(sent, prompt)
	}
	var seq, replies int
	for line := range strings.Lines(watch.Stdout()) {
		var event struct {
			Seq   json.Number
			Reply struct{ Text string }
		}
		if !strings.HasSuffix(line, "\n") {
			break
		}
		must(t, json.Unmarshal([]byte(line), &event))
		if seq++; event.Seq.String() != fmt.Sprint(seq) {
			t.Fatalf("event %d has the number %s", seq, event.Seq)
		}
		if strings.HasPrefix(event.Reply.Text, "line ") {
			replies++
			matches(t, event.Reply.Text, fmt.Sprintf(`^line %d\b`, replies))
		}
	}
	var read []string
	for _, input := range agent.Inputs() {
		if input.Prompt != "" {
			read = append(read, input.Prompt)
		}
	}
	if replies != len(sent)*burst || !slices.Equal(read, sent) {
		t.Errorf("the viewer saw %d replies, and the agent read %q", replies, read)
	}
}

func TestHeavyNginxCarriesASessionThroughARollingRestart(t *testing.T) {
	need.Heavy(t)
	t.Parallel()
	s := newSite(t, "")
	m := s.signIn(t, s.startNginx(t))
	matches(t, m.Run("doctor"), "by gRPC inside a WebSocket")
	s.rollNodes(t, m)
}

func TestHeavyTraefikCarriesASessionThroughARollingRestart(t *testing.T) {
	need.Heavy(t)
	t.Parallel()
	s := newSite(t, "")
	config := write(t, t.TempDir(), "perch.yaml", s.adapt(t, documented(t, "networks.md", "# perch.yaml")))
	m := s.signIn(t, run(t, "", tool(t, "traefik"), "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.websecure.address="+s.front, "--providers.file.filename="+config))
	awaitDirect(t, m)
	s.rollNodes(t, m)
}

// awaitDirect allows for a busy machine, on which gRPC may miss its turn.
func awaitDirect(t *testing.T, m *process.Machine) {
	process.Await(t, "gRPC to get through", func() bool {
		must(t, os.RemoveAll(filepath.Join(m.Home, "tunnels")))
		return strings.Contains(m.Run("doctor"), "by gRPC\n")
	})
}

// The wait is longer than nginx's default time-outs, which are 60 seconds.
func TestHeavyNginxUnderAPathStaysLiveAfterAQuietMinute(t *testing.T) {
	need.Heavy(t)
	t.Parallel()
	s := newSite(t, "/tools/perch")
	m := s.signIn(t, s.startNginx(t, "location / {", "location /tools/perch/ {", "http://perch;", "http://perch/;"))
	session, watch := converse(t, m)
	token := issueToken(t, s.ca.client(), s.url, m, session)
	events := run(t, "", need.Program(t, "curl"), "-sSN", "--cacert", s.ca.file, "-H", "Authorization: Bearer "+token, "-d", watchRequest(session), s.url+"/sse/watch")
	events.Prints(`"opened"`)
	connections := func() (counts []string) {
		for _, n := range s.nodes {
			counts = append(counts, regexp.MustCompile(`(?m)^perch_fallbacks_total.*`).FindAllString(n.metrics(), -1)...)
		}
		return counts
	}
	before := connections()
	time.Sleep(62 * time.Second)
	if after := connections(); !slices.Equal(before, after) {
		t.Errorf("streams were reopened while idle: %q, then %q", before, after)
	}

	// The reply is too small to fill a buffer, so one on the way would hold it back.
	m.Run("send", session, "say 1")
	events.Prints(`"seq": ?"` + watch.Prints(`"seq": ?"?(\d+).*line 2\b`) + `"`)
}

func TestHeavyTheComposeFileIsValidAndItsCaddyCarriesASession(t *testing.T) {
	need.Heavy(t)
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "compose.yaml", read(t, root, "deploy/compose/compose.yaml"))
	compose := []string{"--project-directory", dir, "config"}
	write(t, dir, ".env", "PERCH_DOMAIN=perch.example.com\n")
	refused(t, run(t, "", tool(t, "docker-compose"), compose...), "openssl rand")
	write(t, dir, ".env", "PERCH_DOMAIN=perch.example.com\n"+signingKey+"\n")
	matches(t, run(t, "", tool(t, "docker-compose"), compose...).Succeeds(), "PERCH_PUBLIC_URL: https://perch.example.com")

	s := newSite(t, "")
	config := "{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\n}\n" + adapt(t, read(t, root, "deploy/compose/Caddyfile"),
		"{$PERCH_DOMAIN} {", fmt.Sprintf("%s {\ntls %s %s", s.url, s.ca.certFile, s.ca.keyFile), "relay:7420", s.nodes[0].address)
	m := s.signIn(t, run(t, "", tool(t, "caddy"), "run", "--config", write(t, dir, "Caddyfile", config)))
	awaitDirect(t, m)
	converse(t, m)
}
