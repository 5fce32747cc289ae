package cli

import (
	"bufio"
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
	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
)

// signOnTimeout is how long a person has to sign in with the provider.
const signOnTimeout = 10 * time.Minute

// A login is one run of perch login.
type login struct {
	*app
	client.LoginOptions
	noBrowser bool
	timeout   time.Duration
}

func (a *app) loginCommand() *cobra.Command {
	l := &login{app: a}
	cmd := &cobra.Command{
		Use:   "login [URL|LINK]",
		Short: "Sign this machine in to a relay",
		Long: `With a relay's URL, signs in through its single sign-on; with nothing, does that
again. With a link from "perch relay invite" or "perch pair", signs in with the
link; "-" reads it from standard input. New sessions then go to that relay.
Earlier ones are uploaded only by "perch sync".`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return l.run(cmd.Context(), strings.Join(args, "")) },
	}
	cmd.Flags().BoolVar(&l.noBrowser, "no-browser", false, "sign on in a browser elsewhere, and paste its result here")
	cmd.Flags().BoolVar(&l.ResetKey, "reset-key", false, "if you have lost every device: start over with a new key, and revoke the others")
	timeoutFlag(cmd, &l.timeout, relayTimeout)
	return cmd
}

func (l *login) run(ctx context.Context, argument string) error {
	text, err := l.orStdin(argument, maxLinkInput)
	if err != nil {
		return err
	}
	if err := l.open(); err != nil {
		return err
	}
	finish := l.client.LoginWith
	if path := strings.TrimRight(text, "/ "); argument != "-" && !strings.Contains(text, "#") && !strings.HasSuffix(path, "/login") && !strings.HasSuffix(path, "/pair") {
		var signOn *client.SignOn
		if err := within(ctx, l.timeout, func(ctx context.Context) (err error) {
			signOn, err = l.client.StartSignOn(ctx, text)
			return err
		}); err != nil {
			return err
		}
		if text, err = l.awaitCode(ctx, signOn); err != nil {
			return err
		}
		finish = signOn.Finish
	}
	return within(ctx, l.timeout, func(ctx context.Context) error {
		identity, err := finish(ctx, text, l.LoginOptions)
		if err == nil {
			l.say("signed in to %s as %s", identity.RelayURL, identity.User)
		}
		return err
	})
}

// A signOnResult is what the browser came back with.
type signOnResult struct {
	code string
	err  error
}

func (l *login) awaitCode(ctx context.Context, signOn *client.SignOn) (string, error) {
	results := make(chan signOnResult, 1)
	if l.noBrowser {
		l.say("open this in any browser, sign in, and paste the link that it shows here:\n\n  %s\n", signOn.URL("page"))
		go l.readPasted(results) // Nothing can interrupt a read of standard input; it ends with the process.
	} else {
		port, stop, err := listenForCode(ctx, results)
		if err != nil {
			return "", fmt.Errorf("%w; try --no-browser", err)
		}
		defer stop()
		l.say("sign in with your browser; if there is none on this machine, use --no-browser:\n\n  %s\n", signOn.URL(port))
		browser.Stdout, browser.Stderr = nil, nil
		go browser.OpenURL(signOn.URL(port)) //nolint:errcheck // It may last as long as the browser, and the URL is on the screen.
	}
	select {
	case result := <-results:
		return result.code, result.err
	case <-time.After(signOnTimeout):
		return "", errors.New(`nobody signed in within ten minutes; run "perch login" again`)
	case <-ctx.Done():
		return "", errors.New("stopped before signing in")
	}
}

func (l *login) readPasted(results chan<- signOnResult) {
	for lines := bufio.NewScanner(l.stdin); lines.Scan(); {
		if strings.TrimSpace(lines.Text()) != "" {
			results <- signOnResult{code: lines.Text()}
			return
		}
	}
	results <- signOnResult{err: errors.New("no link was pasted; run this at a terminal")}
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
