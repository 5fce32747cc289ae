//go:build unix

package ops

import (
	"crypto/tls"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perch/perch/internal/testkit/process"
)

// A companyProxy takes CONNECT with a password. It alone knows where relay.test is.
type companyProxy struct {
	address string
	tunnels atomic.Int64
}

func startCompanyProxy(t *testing.T, relay string) *companyProxy {
	p := &companyProxy{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("ada:p@ss word")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		upstream, err := net.Dial("tcp", relay)
		if err != nil || r.Method != http.MethodConnect || !strings.HasPrefix(r.Host, "relay.test:") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer upstream.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		p.tunnels.Add(1)
		io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			io.Copy(upstream, client)
			upstream.Close()
		}()
		io.Copy(client, upstream)
	}))
	t.Cleanup(server.Close)
	p.address = server.Listener.Addr().String()
	return p
}

func (p *companyProxy) variable() string { return "HTTPS_PROXY=http://ada:p%40ss%20word@" + p.address }

func TestLoginStreamsAndRenewalUseTheCompanyProxy(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	relay := startNode(t, ca.relayFlags("--public-url", "https://relay.test", "--access-ttl", "3s")...)
	proxy := startCompanyProxy(t, relay.address)
	m := newMachine(t).With(proxy.variable(), "PERCH_CA="+ca.file)
	m.Run("login", relay.invite())
	session, watch := converse(t, m)

	// Each renewal rebuilds a stream. Two each outlast the first tokens.
	before := proxy.tunnels.Load()
	process.Await(t, "renewals", func() bool { return proxy.tunnels.Load() >= before+4 })
	m.Run("send", session, "say 1")
	watch.Prints(`line 2\b`)

	wrong := m.With("HTTPS_PROXY=http://ada:hunter2@" + proxy.address).Start("doctor")
	refused(t, wrong, `FAULT +relay .*proxy `+proxy.address+` wants a valid user name and password`)
	if strings.Contains(wrong.Stdout()+wrong.Stderr(), "hunter2") {
		t.Error("the proxy's password was printed")
	}
}

func TestPlaintextBeyondLoopbackNeedsConsent(t *testing.T) {
	t.Parallel()
	relay := startNode(t, "--public-url", "http://relay.test")
	proxy := startCompanyProxy(t, relay.address)
	m, invite := newMachine(t).With(proxy.variable(), "HTTP_PROXY=http://"+proxy.address), relay.invite()
	refused(t, m.Start("login", invite), "http://relay.test has no TLS.*--allow-plaintext")
	if proxy.tunnels.Load() != 0 {
		t.Error("the client connected before it refused")
	}
	m.Run("login", "--allow-plaintext", invite)
	m.Run("ls")
	refused(t, m.Start("ls", "--relay", "http://relay.test:81"), "has no TLS")
}

// startInspector stands for a proxy that ends TLS, passes WebSockets, and takes
// gRPC calls without ever answering them.
func startInspector(t *testing.T, ca *authority, relay string) (address string, held *atomic.Int64) {
	held = new(atomic.Int64)
	pass := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: relay})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 1 {
			pass.ServeHTTP(w, r)
			return
		}
		held.Add(1)
		<-r.Context().Done()
	}))
	pair, err := tls.LoadX509KeyPair(ca.certFile, ca.keyFile)
	must(t, err)
	server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), held
}

func TestClientsTunnelPastAProxyThatHoldsGRPCAndRememberIt(t *testing.T) {
	t.Parallel()
	ca, relay := newAuthority(t), startNode(t)
	front, held := startInspector(t, ca, relay.address)
	m := newMachine(t).With("PERCH_RELAY=https://"+front, "PERCH_CA="+ca.file)
	m.Run("login", relay.invite())
	atLogin := held.Load()
	converse(t, m)
	matches(t, m.Run("doctor"), "by gRPC inside a WebSocket")
	if held.Load() != atLogin {
		t.Errorf("gRPC was tried %d more times", held.Load()-atLogin)
	}
	// A busy machine can use up the usual few seconds, but not every time.
	process.Await(t, "a command to find the way within its default timeout", func() bool {
		must(t, os.RemoveAll(filepath.Join(m.Home, "tunnels")))
		return m.With("PERCH_TIMEOUT=").Start("ls").Wait() == 0
	})
}

func TestDoctorSaysHowToMendEachFault(t *testing.T) {
	t.Parallel()
	agents := t.TempDir()
	must(t, os.WriteFile(filepath.Join(agents, "codex"), nil, 0o700))
	m := newMachine(t).With("PATH=" + agents)
	matches(t, m.Run("doctor"), `(?s)ok +state.*ok +login +none.*ok +relay +the local.*note +claude +not on PATH.*ok +codex +`+agents)

	relay := startNode(t)
	m.Run("login", relay.invite())
	must(t, os.Remove(filepath.Join(m.Home, "keys.json")))
	refused(t, m.Start("doctor"), `FAULT +keys .*perch pair`)
	stranger := startNode(t)
	refused(t, m.Start("doctor", "--relay", stranger.address), `FAULT +login .*perch login`)
	relay.Kill()
	refused(t, m.Start("doctor"), `FAULT +relay .*connection refused.*operator`)

	damaged := newMachine(t)
	must(t, os.Mkdir(damaged.Home, 0o700))
	write(t, damaged.Home, "keys.json", "{")
	refused(t, damaged.Start("doctor"), `FAULT +setup .*keys.json is damaged; restore`)
}
