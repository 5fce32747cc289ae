//go:build unix

package e2e

import (
	"crypto/rand"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/probe"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/proxy"
)

// startRelayWithProvider starts a relay that lets in those whom a real OpenID
// provider places at example.com.
func startRelayWithProvider(t *testing.T, flags ...string) *teamRelay {
	node := need.Program(t, "node")
	library, _ := filepath.Abs(need.File(t, "../../web/node_modules/oidc-provider/lib/index.js", "an npm package of the web app"))
	r, secret := &teamRelay{front: proxy.Start(t)}, rand.Text()
	issuer := process.Start(t, exec.Command(node, "testdata/provider.cjs", library, r.front.URL(), secret)).Prints(`issuer (\S+)\n`)
	r.machine = newMachine(t).With("PERCH_OIDC_CLIENT_SECRET=" + secret)
	r.flags = append(flags, "--data", t.TempDir(), "--public-url", r.front.URL(), "--oidc-issuer", issuer, "--oidc-client-id", "perch", "--oidc-domain", "example.com")
	r.start()
	return r
}

// browseAs follows a sign-on to its last page.
func browseAs(t *testing.T, email, address string) string {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	jar.SetCookies(&url.URL{Scheme: "http", Host: "127.0.0.1"}, []*http.Cookie{{Name: "who", Value: email}})
	response, err := (&http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}).Get(address)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

// signOn runs perch login on a machine whose browser is this test.
func signOn(t *testing.T, m *process.Machine, email string, args ...string) *process.Process {
	t.Helper()
	programs := t.TempDir()
	opened := filepath.Join(programs, "opened")
	for _, name := range []string{"xdg-open", "open"} {
		os.WriteFile(filepath.Join(programs, name), []byte("#!/bin/sh\nprintf %s \"$1\" >'"+opened+"'\n"), 0o700)
	}
	login := m.With("PATH=" + programs).Start(append([]string{"login"}, args...)...)
	address := login.Says(`(http\S+)\n`)
	process.Await(t, "the browser to be opened", func() bool { text, _ := os.ReadFile(opened); return string(text) == address })
	wantIn(t, "the last page", browseAs(t, email, address), "close this tab")
	return login
}

func TestSingleSignOnFromTheCommandLine(t *testing.T) {
	t.Parallel()
	r := startRelayWithProvider(t)
	laptop, relay := newMachine(t), r.front.URL()
	refused(t, laptop.Start("login"), "not logged in")
	refused(t, laptop.Start("login", startRelay(t).front.URL()), "no single sign-on")
	signOn(t, laptop, "eve@elsewhere.example", relay).Says("sign-in failed: .*eve@elsewhere.example")
	signOn(t, laptop, "ada@example.com", relay+"/").Says("signed in to .* as ada@example.com")

	id, link := deviceID(t, laptop), laptop.Run("share", startSession(t, laptop).id)
	signOn(t, laptop, "ada@example.com").Succeeds()
	if deviceID(t, laptop) != id {
		t.Error("signing in again made a second device")
	}
	newMachine(t).Run("watch", link, "--no-follow")
	signOn(t, newMachine(t), "ada@example.com", relay).Says("perch pair")

	server := newMachine(t)
	cmd := server.Command("login", relay, "--no-browser")
	paste, _ := cmd.StdinPipe()
	login := process.Start(t, cmd)
	shown := regexp.MustCompile(`http://[^\s<"]+/login#[\w-]+`).FindString(browseAs(t, "grace@example.com", login.Says(`(http\S+)\n`)))
	if newMachine(t).Start("login", shown).Wait() == 0 {
		t.Error("the link signed in a machine that it was not for")
	}
	io.WriteString(paste, "\n  "+shown+" \r\n")
	login.Says("as grace@example.com")
	if listed := server.Run("ls", "--json"); listed != "" {
		t.Errorf("another user's sessions are listed: %s", listed)
	}
}

func TestAHostComesBackByItselfAfterItsUserSignsInAgain(t *testing.T) {
	t.Parallel()
	r := startRelayWithProvider(t, "--sign-in-every", "6s", "--access-ttl", "1s")
	laptop := newMachine(t)
	signOn(t, laptop, "ada@example.com", r.front.URL()).Succeeds()
	s := hostAgent(t, laptop, probe.New(t), 0)
	s.Says("perch login")
	refused(t, laptop.Start("ls"), "perch login")
	// A loaded machine may take longer than a sign-in lasts here.
	process.Await(t, "the prompt", func() bool {
		signOn(t, laptop, "ada@example.com").Succeeds()
		laptop.Start("send", s.id, "hello", "--timeout", "5s").Wait()
		return len(s.prompts()) > 0
	})
}
