package relay

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"time"

	"github.com/perch/perch/relay/internal/signin"
)

// DefaultSignInEvery is how long a single sign-on lasts unless OIDC says otherwise.
const DefaultSignInEvery = 7 * 24 * time.Hour

// OIDC turns on single sign-on through an OpenID Connect provider, at which the
// relay is registered with the redirect URI PUBLIC_URL/auth/callback. A user is
// an account at the provider, named by the email address that it first had.
type OIDC struct {
	Issuer   string
	ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
	// Domains admits addresses in these domains, and Groups people whose groups
	// claim has one of these. With both, a person must meet both.
	Domains, Groups []string
	// Everyone admits all whom the provider signs in. A relay refuses to start
	// with neither this nor a limit.
	Everyone bool
	// SignInEvery is how long a sign-on keeps a user's devices and links working.
	SignInEvery time.Duration
}

// provider checks the settings. It returns nil and zero if sign-on is off.
func (o OIDC) provider(public url.URL) (_ *signin.Provider, every time.Duration, err error) {
	p := &signin.Provider{
		Issuer: tidy(o.Issuer), ClientID: tidy(o.ClientID), ClientSecret: tidy(o.ClientSecret),
		Domains: nonBlank(o.Domains), Groups: nonBlank(o.Groups), PublicURL: public.String(),
	}
	limited := len(p.Domains)+len(p.Groups) > 0
	switch {
	case p.Issuer == "" && p.ClientID == "" && !limited && !o.Everyone:
		return nil, 0, nil
	case p.Issuer == "" || p.ClientID == "":
		err = errors.New("single sign-on needs both --oidc-issuer and --oidc-client-id")
	case !isSafeIssuer(p.Issuer):
		err = errors.New("the OpenID Connect issuer must be an https URL, such as https://accounts.example.com")
	case !limited && !o.Everyone:
		err = errors.New("anybody with an account at the issuer could join this relay; limit that with --oidc-domain or --oidc-group, or allow it with --oidc-everyone")
	case limited && o.Everyone:
		err = errors.New("--oidc-everyone contradicts --oidc-domain and --oidc-group; give one or the other")
	case p.PublicURL == "":
		err = errors.New("single sign-on needs --public-url, to which the provider sends people back")
	case o.SignInEvery < 0:
		err = errors.New("the time between sign-ins must be positive")
	}
	return p, cmp.Or(o.SignInEvery, DefaultSignInEvery), err
}

func isSafeIssuer(issuer string) bool {
	u, err := url.Parse(issuer)
	if err != nil || u.Host == "" {
		return false
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Scheme == "http" && (addr.IsLoopback() || u.Hostname() == "localhost")
}
