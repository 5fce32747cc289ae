package signin

import (
	"crypto/rand"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/auth"
	"github.com/perch/perch/relay/internal/service"
)

const (
	toApp  = "app"
	toPage = "page"
	// flowTTL is how long somebody has to get through the provider's pages.
	flowTTL = 15 * time.Minute
)

type handler struct {
	provider *Provider
	service  *service.Service
}

// Handler serves /auth/start and /auth/callback, and leaves the rest to app. The
// provider is nil on a relay without single sign-on.
func Handler(provider *Provider, s *service.Service, app http.Handler) http.Handler {
	h := handler{provider, s}
	mux := http.NewServeMux()
	mux.Handle("/", app)
	mux.Handle("GET /auth/start", h.step(h.start))
	mux.Handle("GET /auth/callback", h.step(h.finish))
	return mux
}

// step guards a step of a sign-in, and explains its failure to whoever waits.
func (h handler) step(run func(http.ResponseWriter, *http.Request) (auth.SignIn, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "no-referrer")
		var in auth.SignIn
		err := h.service.AllowSignIn(r.Context())
		if h.provider == nil {
			err = relayv1.Refuse(relayv1.Refusal_REASON_NOT_FOUND, "this relay has no single sign-on; ask its operator for an invite")
		}
		if err == nil {
			if in, err = run(w, r); err == nil {
				return
			}
		}
		status, message := http.StatusForbidden, h.service.Refuse("SignIn", err)
		if message.GetAction() == relayv1.Refusal_ACTION_RETRY {
			status = http.StatusServiceUnavailable
		}
		if isPort(in.To) {
			toCommandLine(w, r, in.To, "error", message.GetMessage())
			return
		}
		page(w, status, "Not signed in", message.GetMessage(), "")
	})
}

func (h handler) start(w http.ResponseWriter, r *http.Request) (auth.SignIn, error) {
	in := auth.SignIn{Device: r.URL.Query().Get("device"), To: r.URL.Query().Get("to")}
	if !ids.IsCredential(in.Device) || in.To != toApp && in.To != toPage && !isPort(in.To) {
		return auth.SignIn{}, relayv1.Refuse(relayv1.Refusal_REASON_INVALID, "this address is cut off or mistyped; copy the whole of it")
	}
	in.ID, in.ExpiresAt = rand.Text(), jwt.NewNumericDate(time.Now().Add(flowTTL))
	state, err := h.service.Signer.SignState(in)
	if err != nil {
		return in, err
	}
	target, err := h.provider.loginURL(r.Context(), state, in.ID, h.service.Signer.Verifier(in))
	if err != nil {
		return in, h.providerFailed(err)
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
	return in, nil
}

func (h handler) finish(w http.ResponseWriter, r *http.Request) (auth.SignIn, error) {
	ctx, query := r.Context(), r.URL.Query()
	in, err := h.service.Signer.VerifyState(query.Get("state"))
	if err != nil {
		return auth.SignIn{}, relayv1.Refuse(relayv1.Refusal_REASON_BAD_CREDENTIAL, "this sign-in has expired or did not start here; start again")
	}
	if cause := query.Get("error"); cause != "" {
		return in, relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "the identity provider did not sign you in (%+.60q); start again", cause)
	}
	who, err := h.provider.identify(ctx, query.Get("code"), in.ID, h.service.Signer.Verifier(in))
	if refusal, ok := errors.AsType[notAdmitted](err); ok {
		h.service.Log.Info("sign-in refused", "address", service.Address(ctx), "cause", refusal.Error())
		return in, relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "%s", refusal)
	}
	if err != nil {
		return in, h.providerFailed(err)
	}
	user, invite, err := h.service.InviteSignedOn(ctx, who.identity, who.Email, in.Device)
	if err != nil {
		return in, err
	}
	switch link := h.provider.PublicURL + "/login#" + invite; in.To {
	case toApp:
		http.Redirect(w, r, link, http.StatusSeeOther)
	case toPage:
		page(w, http.StatusOK, "Signed in as "+user,
			"Paste this into the perch login that you started. Give it to nobody else: if somebody sent you here, close this page.", link)
	default:
		toCommandLine(w, r, in.To, "code", invite)
	}
	return in, nil
}

func (h handler) providerFailed(err error) error {
	h.service.Log.Warn("single sign-on failed", "issuer", h.provider.Issuer, "error", err)
	return relayv1.Refuse(relayv1.Refusal_REASON_UNAVAILABLE,
		"the relay could not confirm the sign-in with its identity provider; start again, and if it fails again the relay's log has the cause")
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

func toCommandLine(w http.ResponseWriter, r *http.Request, port, name, value string) {
	http.Redirect(w, r, "http://127.0.0.1:"+port+"/?"+name+"="+url.QueryEscape(value), http.StatusSeeOther)
}

const pageFormat = `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Perch</title>
<style>
:root { color-scheme: light dark; font: 17px/1.5 system-ui, sans-serif }
main { max-width: 36rem; margin: 15vh auto; padding: 0 1.25rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem }
code { display: block; padding: 1rem; border-radius: .5rem; background: #8882; user-select: all }
code:empty { display: none }
</style>
<main><h1>%s</h1><p>%s</p><code>%s</code></main>
</html>
`

func page(w http.ResponseWriter, status int, title, text, link string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	w.WriteHeader(status)
	fmt.Fprintf(w, pageFormat, html.EscapeString(title), html.EscapeString(text), html.EscapeString(link))
}
