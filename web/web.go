// Package web serves the web app, which is built into dist and embedded.
package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"
)

//go:embed dist
var dist embed.FS

// The page runs its own scripts and talks to its own relay, and nothing else.
// Images come only from bytes that the page has unsealed, so that no address in
// an agent's output can carry data out.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
	"img-src 'self' blob:; manifest-src 'self'; worker-src 'self'; base-uri 'none'; form-action 'none'; " +
	"require-trusted-types-for 'script'; trusted-types perch-worker; frame-ancestors "

// rootMark stands in index.html for the way from the page up to the app's root.
const rootMark = "%ROOT%"

// Handler serves the app: its pages at /, /login, /pair, /devices, /s/ID and
// /embed/ID, and its files. Every URL in it is relative, so it also works behind
// a proxy that strips a prefix. Only /embed/ID may be framed.
func Handler() http.Handler { return &app{files: map[string]*file{}} }

type app struct {
	mu    sync.Mutex
	files map[string]*file // compressed on first use, to keep start-up free
}

type file struct {
	plain, zipped []byte
	tag           string
}

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, root, ancestors := route(r.URL.Path)
	header := w.Header()
	header.Set("Content-Security-Policy", policy+ancestors)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "This address only serves the web app.", http.StatusMethodNotAllowed)
		return
	}
	found, err := a.load(name, root)
	if err != nil {
		http.Error(w, "There is no such page. Check that the link is whole.", http.StatusNotFound)
		return
	}

	header.Set("Content-Type", mediaType(name))
	header.Set("Cache-Control", "no-cache")
	if strings.HasPrefix(name, "assets/") {
		// These names hold a hash of their content.
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	header.Set("Vary", "Accept-Encoding")
	body, tag := found.plain, found.tag
	if len(found.zipped) < len(body) && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		body, tag = found.zipped, tag+"-gzip"
		header.Set("Content-Encoding", "gzip")
	}
	header.Set("ETag", strconv.Quote(tag))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}

// route returns the file for a path and who may frame it. For a page it also
// returns the relative way to the app's root.
func route(urlPath string) (name, root, ancestors string) {
	const page, nobody = "index.html", "'none'"
	name = strings.TrimPrefix(urlPath, "/")
	first, _, nested := strings.Cut(name, "/")
	up := "./" + strings.Repeat("../", min(strings.Count(name, "/"), 2))
	switch {
	case name == "", name == page, name == "login", name == "pair", name == "devices", first == "s" && nested:
		return page, up, nobody
	case first == "embed" && nested:
		return page, up, "*"
	}
	return name, "", nobody
}

func (a *app) load(name, root string) (*file, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if found, ok := a.files[root+name]; ok {
		return found, nil
	}
	plain, err := fs.ReadFile(dist, "dist/"+name)
	if err != nil {
		return nil, err
	}
	if root != "" {
		plain = bytes.ReplaceAll(plain, []byte(rootMark), []byte(root))
	}
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	if _, err := writer.Write(plain); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(plain)
	found := &file{plain: plain, zipped: zipped.Bytes(), tag: hex.EncodeToString(sum[:8])}
	a.files[root+name] = found
	return found, nil
}

// mediaType does not ask package mime, whose answers depend on the machine.
func mediaType(name string) string {
	switch path.Ext(name) {
	case ".html":
		return "text/html; charset=utf-8"
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	case ".png":
		return "image/png"
	case ".webmanifest":
		return "application/manifest+json"
	}
	return "text/plain; charset=utf-8"
}
