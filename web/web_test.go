package web_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/perch/perch/web"
)

var references = regexp.MustCompile(`(?:href|src)="([^"]+)"`)

func get(t *testing.T, handler http.Handler, path string, header ...string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return response
}

func TestEveryPageFindsItsFilesUnderAPrefix(t *testing.T) {
	handler := http.StripPrefix("/tools/perch", web.Handler())
	for _, page := range []string{"/", "/login", "/pair", "/devices", "/s/abc", "/s/abc/", "/embed/abc"} {
		base := &url.URL{Path: "/tools/perch" + page}
		found := references.FindAllStringSubmatch(get(t, handler, base.Path).Body.String(), -1)
		if len(found) == 0 {
			t.Errorf("%s names no file", page)
		}
		for _, reference := range found {
			file := base.ResolveReference(&url.URL{Path: reference[1]}).Path
			if code := get(t, handler, file).Code; code != http.StatusOK {
				t.Errorf("%s names %s, which gives %d", page, file, code)
			}
		}
	}
}

func TestOnlyTheEmbedPageMayBeFramed(t *testing.T) {
	for path, want := range map[string]string{"/": "'none'", "/s/abc": "'none'", "/pair": "'none'", "/embed": "'none'", "/embed/abc": "*"} {
		header := get(t, web.Handler(), path).Header()
		if policy := header.Get("Content-Security-Policy"); !strings.HasSuffix(policy, "frame-ancestors "+want) {
			t.Errorf("%s has the policy %q", path, policy)
		}
		if header.Get("Referrer-Policy") != "no-referrer" {
			t.Errorf("%s would send a referrer", path)
		}
	}
}

func TestPagesAreRevalidatedAndAssetsKept(t *testing.T) {
	handler := web.Handler()
	page := get(t, handler, "/")
	if page.Header().Get("Cache-Control") != "no-cache" {
		t.Errorf("a page has Cache-Control %q", page.Header().Get("Cache-Control"))
	}
	if code := get(t, handler, "/", "If-None-Match", page.Header().Get("ETag")).Code; code != http.StatusNotModified {
		t.Errorf("an unchanged page gives %d", code)
	}

	path := regexp.MustCompile(`/assets/[^"]+\.css`).FindString(page.Body.String())
	zipped := get(t, handler, path, "Accept-Encoding", "br, gzip")
	if !strings.Contains(zipped.Header().Get("Cache-Control"), "immutable") {
		t.Errorf("an asset has Cache-Control %q", zipped.Header().Get("Cache-Control"))
	}
	reader, err := gzip.NewReader(zipped.Body)
	if err != nil {
		t.Fatal(err)
	}
	if plain, err := io.ReadAll(reader); err != nil || string(plain) != get(t, handler, path).Body.String() {
		t.Errorf("the compressed asset differs from the plain one: %v", err)
	}
}

func TestOtherPathsAreNotFound(t *testing.T) {
	for _, path := range []string{"/assets", "/assets/old.js", "/assets/../index.html", "/web.go", "/s"} {
		if response := get(t, web.Handler(), path); response.Code != http.StatusNotFound || response.Header().Get("Cache-Control") != "" {
			t.Errorf("%s gives %d, with Cache-Control %q", path, response.Code, response.Header().Get("Cache-Control"))
		}
	}
}
