package client_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/perch/perch/client"
)

func TestACommandThatAProxyFindsTooLargeIsNotRetried(t *testing.T) {
	s := newStage(t)
	p := s.host()
	s.awaitConnected(p)
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	onward := httputil.NewSingleHostReverseProxy(must(url.Parse(s.proxy.URL())))
	onward.Transport = &http.Transport{Protocols: &h2c}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/Send") {
			http.Error(w, "too large", http.StatusRequestEntityTooLarge)
		} else {
			onward.ServeHTTP(w, r)
		}
	}))
	front.Config.Protocols = &h2c
	front.Start()
	t.Cleanup(front.Close)

	behind := must(client.Open(client.Options{Home: s.home, RelayURL: front.URL}))
	viewer := must(must(behind.Resolve(s.ctx(), p.host.ID())).Watch(s.ctx(), client.WatchOptions{}))
	defer viewer.Close()
	if _, err := must(viewer.Submit(prompt("hello"))).Settled(s.ctx()); !strings.Contains(fmt.Sprint(err), "raise the proxy's limit") {
		t.Errorf("got %v", err)
	}
}
