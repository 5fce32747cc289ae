//go:build unix

package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// A greedyProxy logs what proxies log, and caches every answer that it is not told
// not to, even to a POST.
type greedyProxy struct {
	next http.Handler

	mu    sync.Mutex
	log   strings.Builder
	cache map[string][]byte
}

func (p *greedyProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" || r.ProtoMajor != 1 {
		p.note(r, "")
		p.next.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	key := r.RequestURI + string(body)
	if cached := p.note(r, key); cached != nil {
		w.Write(cached)
		return
	}
	answer := httptest.NewRecorder()
	r.Body = io.NopCloser(bytes.NewReader(body))
	p.next.ServeHTTP(answer, r)
	if answer.Code == http.StatusOK && !strings.Contains(answer.Header().Get("Cache-Control"), "no-store") {
		p.mu.Lock()
		p.cache[key] = answer.Body.Bytes()
		p.mu.Unlock()
	}
	w.WriteHeader(answer.Code)
	w.Write(answer.Body.Bytes())
}

func (p *greedyProxy) note(r *http.Request, key string) (cached []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(&p.log, r.Method, r.RequestURI, r.Referer(), r.UserAgent(), r.Header.Get("Sec-Websocket-Protocol"))
	return p.cache[key]
}

func TestAProxyKeepsNoCredentialAndNoUnsharedContent(t *testing.T) {
	t.Parallel()
	r := startRelay(t, "--log-level", "debug")
	greedy := &greedyProxy{next: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.address}), cache: map[string][]byte{}}
	front := httptest.NewServer(greedy)
	t.Cleanup(front.Close)
	ada := r.signIn(newMachine(t).With("PERCH_RELAY="+front.URL), "ada")
	s, pairing := startSession(t, ada), ada.Run("pair")
	newMachine(t).Run("login", pairing, "--relay", front.URL)
	link := ada.Run("share", s.id)
	newMachine(t).Run("watch", link, "--no-follow", "--relay", front.URL)

	keys := link[strings.Index(link, "#")+1:]
	raw, _ := base64.RawURLEncoding.DecodeString(keys)
	secret := base64.RawURLEncoding.EncodeToString(raw[1:17])
	var issued struct{ Token string }
	post := func(path, body string) string {
		request, _ := http.NewRequest(http.MethodPost, front.URL+path, strings.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + issued.Token}}
		response, err := front.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		return string(answer)
	}
	const service = "/perch.relay.v1.RelayService/"
	session := `"sessionId":"` + s.id + `"}`
	routes := map[string]string{
		service + "IssueToken":  `{"secret":"` + secret + `"}`,
		service + "History":     "{" + session,
		"/sse/watch?poll=50000": `{"protocol":{"version":1},` + session,
	}
	json.Unmarshal([]byte(post(service+"IssueToken", routes[service+"IssueToken"])), &issued)
	content := regexp.MustCompile(`"payload"|"token"`)
	for _, shared := range []bool{true, false} {
		for path, body := range routes {
			if answer := post(path, body); content.MatchString(answer) != shared {
				t.Errorf("with the link shared %v, %s answered %.300s", shared, path, answer)
			}
		}
		ada.Run("unshare", link)
	}

	var login struct{ Data struct{ Secret string } }
	saved, _ := os.ReadFile(filepath.Join(ada.Home, "login.json"))
	json.Unmarshal(saved, &login)
	r.Says("link revoked")
	greedy.mu.Lock()
	defer greedy.mu.Unlock()
	wantIn(t, "the logs", greedy.log.String()+r.Stderr(), "History",
		"!"+secret, "!"+keys[:16], "!eyJ", "!"+login.Data.Secret, "!"+pairing[strings.Index(pairing, "#")+1:])
}
