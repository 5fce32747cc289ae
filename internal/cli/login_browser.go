package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/pkg/browser"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
)

// signOnTimeout is how long a person has to sign in with the provider.
const signOnTimeout = 10 * time.Minute

// A signOnResult is what the browser came back with.
type signOnResult struct {
	code string
	err  error
}

func (l *login) awaitCode(ctx context.Context, signOn *client.SignOn) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, signOnTimeout, errors.New(`nobody signed in within ten minutes; run "perch login" again`))
	defer cancel()
	if l.noBrowser {
		l.say("open this in any browser, sign in, and paste the link that it shows here:\n\n  %s\n", signOn.URL("page"))
		code, err := l.readStdin(ctx, maxLinkInput, firstLine, "waiting for the link")
		if err == nil && strings.TrimSpace(code) == "" {
			err = errors.New("no link was pasted; run this at a terminal")
		}
		return code, err
	}
	results := make(chan signOnResult, 1)
	port, stop, err := listenForCode(ctx, results)
	if err != nil {
		return "", fmt.Errorf("%w; try --no-browser", err)
	}
	defer stop()
	l.say("sign in with your browser; if there is none on this machine, use --no-browser:\n\n  %s\n", signOn.URL(port))
	browser.Stdout, browser.Stderr = nil, nil
	go browser.OpenURL(signOn.URL(port)) //nolint:errcheck // It may last as long as the browser, and the URL is on the screen.
	select {
	case result := <-results:
		return result.code, result.err
	case <-ctx.Done():
		return "", fmt.Errorf("not signed in: %w", context.Cause(ctx))
	}
}

// listenForCode serves the page at which a browser on this machine ends up.
func listenForCode(ctx context.Context, results chan<- signOnResult) (port string, stop func(), _ error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	var first sync.Once
	server := &http.Server{ReadHeaderTimeout: relayTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result := signOnResult{code: r.URL.Query().Get("code")}
		if result.code == "" && !r.URL.Query().Has("error") {
			http.NotFound(w, r)
			return
		} else if result.code == "" {
			result.err = errors.New("sign-in failed: " + tui.Line(cmp.Or(r.URL.Query().Get("error"), "no reason was given")))
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, "You can close this tab. The result is in your terminal.\n")
		_ = http.NewResponseController(w).Flush() // The terminal has the news in any case.
		first.Do(func() { results <- result })
	})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // It ends with stop.
	_, port, err = net.SplitHostPort(listener.Addr().String())
	return port, func() {
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(brief) // A browser's spare connection need not be waited for.
		serving.Wait()
	}, err
}
