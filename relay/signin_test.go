package relay_test

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/perch/perch/internal/testkit/redistest"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/store/redis"
)

const publicURL = "https://perch.test/tools/perch"

// A scriptedProvider says whatever a test needs of it, which no real provider
// can be made to. It does check the client's secret and PKCE.
type scriptedProvider struct {
	*httptest.Server
	grants sync.Map // By code.
}

type scriptedGrant struct {
	challenge string
	claims    jwt.MapClaims
}

func startProvider(t *testing.T) *scriptedProvider {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	point, _ := key.PublicKey.Bytes()
	p, encode := &scriptedProvider{}, base64.RawURLEncoding.EncodeToString
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		reply := map[string]any{
			"issuer": p.URL, "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token", "jwks_uri": p.URL + "/keys",
			"id_token_signing_alg_values_supported": []string{"ES256"},
			"keys":                                  []any{map[string]string{"kty": "EC", "crv": "P-256", "x": encode(point[1:33]), "y": encode(point[33:])}},
		}
		if r.URL.Path == "/token" {
			found, _ := p.grants.LoadAndDelete(r.FormValue("code"))
			grant, _ := found.(scriptedGrant)
			if _, secret, _ := r.BasicAuth(); secret != "client-secret" || grant.challenge != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
				http.Error(w, "invalid code "+r.FormValue("code"), http.StatusBadRequest)
				return
			}
			token, _ := jwt.NewWithClaims(jwt.SigningMethodES256, grant.claims).SignedString(key)
			reply = map[string]any{"access_token": "unused", "token_type": "Bearer", "id_token": token}
		}
		json.NewEncoder(w).Encode(reply)
	}))
	t.Cleanup(p.Close)
	return p
}

type signOnRig struct {
	*rig
	provider *scriptedProvider
}

func withSignOn(t *testing.T, oidc relay.OIDC) signOnRig {
	t.Parallel()
	provider := startProvider(t)
	oidc.Issuer, oidc.ClientID, oidc.ClientSecret = provider.URL+"/", "perch", "\uFEFFclient-secret\r\n"
	return signOnRig{onRedisAt(t, relay.Config{PublicURL: publicURL, OIDC: oidc}, redistest.Start(t).URL()), provider}
}

// callback starts on node a, and returns where the provider would send the
// browser, on node b.
func (r signOnRig) callback(device holder, to string, says jwt.MapClaims) string {
	r.Helper()
	response, _ := r.fetch(http.MethodGet, "http://"+r.a.addr+"/tools/perch/auth/start?device="+device.sender.GetId()+"&to="+to, nil)
	target, err := response.Location()
	r.ok(err)
	asked, code := target.Query(), "code-"+rand.Text()
	equal(r.rig, "the redirect URI", asked.Get("redirect_uri"), publicURL+"/auth/callback")
	claims := jwt.MapClaims{
		"iss": r.provider.URL, "aud": "perch", "sub": "1", "nonce": asked.Get("nonce"), "exp": time.Now().Add(time.Hour).Unix(),
		"email": "Ann@Team.test", "email_verified": true, "groups": []string{"staff", "dev"},
	}
	maps.Copy(claims, says)
	r.provider.grants.Store(code, scriptedGrant{asked.Get("code_challenge"), claims})
	return "http://" + r.b.addr + "/tools/perch/auth/callback?" + url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode()
}

// visit returns the invite that a callback ends in, if any, and all that it says.
func (r signOnRig) visit(callback string) (invite, said string) {
	response, body := r.fetch(http.MethodGet, callback, nil)
	equal(r.rig, "Cache-Control", response.Header.Get("Cache-Control"), "no-store")
	said = response.Header.Get("Location") + " " + body
	if match := regexp.MustCompile(`(?:` + publicURL + `/login#|http://127.0.0.1:4567/\?code=)([\w-]+)`).FindStringSubmatch(said); match != nil {
		invite = match[1]
	}
	return invite, said
}

func (r signOnRig) signOn(device holder, key string) error {
	return second(r.signOnAs(nil, device.login("", key)))
}

func (r signOnRig) signOnAs(says jwt.MapClaims, login *relayv1.LoginRequest) (user string, err error) {
	login.Invite, _ = r.visit(r.callback(holder{sender: &relayv1.Sender{Id: login.GetDeviceId()}}, "app", says))
	response, err := r.a.Login(r.as(""), login)
	return response.GetUser(), err
}

func TestAUserIsAnAccountAtTheProviderAndNotAnAddress(t *testing.T) {
	r := withSignOn(t, relay.OIDC{Everyone: true})
	ann, invited := newHolder("laptop", 0), r.device("bob@team.test")
	r.ok(r.signOn(ann, "ann"))
	try := func(subject, address, key, want string) {
		r.Helper()
		login := newHolder("new", 0).login("", key)
		login.ResetKey = true
		user, err := r.signOnAs(jwt.MapClaims{"sub": subject, "email": address}, login)
		equal(r.rig, "the sign-on of "+subject+" as "+address, cmp.Or(user, outcome(err)), want)
	}
	try("newcomer", "ann@team.test", "own key", "FORBIDDEN")
	try("newcomer", "bob@team.test", "own key", "FORBIDDEN")
	try("1", "renamed@team.test", "ann", "ann@team.test")
	r.token(ann)
	r.token(invited)

	// The key shows that a new account at the provider is the same person's.
	try("bob", "bob@team.test", "bob@team.test", "bob@team.test")
	try("bob", "bob@team.test", "after a loss", "bob@team.test")
	try("moved", "ann@team.test", "ann", "ann@team.test")
	try("1", "ann@team.test", "own key", "FORBIDDEN")

	r.ok(relay.RemoveUser(r.as(""), r.config, "ann@team.test"))
	try("newcomer", "ann@team.test", "own key", "ann@team.test")
	try("moved", "renamed@team.test", "ann", "renamed@team.test")
}

func TestSingleSignOnEndsInAnInviteForTheDeviceThatAsked(t *testing.T) {
	r := withSignOn(t, relay.OIDC{Everyone: true})
	for _, to := range []string{"app", "page", "4567"} {
		device := newHolder(to, relayv1.Role_ROLE_OWNER)
		callback := r.callback(device, to, nil)
		invite, _ := r.visit(callback)
		r.refused(second(r.a.Login(r.as(""), newHolder("other", 0).login(invite, "key"))), "BAD_CREDENTIAL")
		response, err := r.a.Login(r.as(""), device.login(invite, "key"))
		r.ok(err)
		equal(r.rig, "the user", response.GetUser(), "ann@team.test")
		again, _ := r.visit(callback)
		equal(r.rig, "the invite from a second visit", again, "")
		equal(r.rig, "the log holds the invite", strings.Contains(r.log.String(), invite), false)
	}
	equal(r.rig, "the log holds a code or the client's secret", regexp.MustCompile("code-|client-secret").MatchString(r.log.String()), false)
	r.refused(r.signOn(newHolder("new laptop", 0), "another key"), "PAIRING_NEEDED")
	r.token(r.device("contractor"))

	response, _ := r.fetch(http.MethodGet, "http://"+r.a.addr+"/auth/start?device="+newHolder("", 0).sender.GetId()+"&to=80@other.test", nil)
	equal(r.rig, "the status for a strange destination", response.StatusCode, http.StatusForbidden)
}

func TestSingleSignOnAdmitsOnlyTheTeam(t *testing.T) {
	r := withSignOn(t, relay.OIDC{Domains: []string{" @Team.test", "kin.test"}, Groups: []string{"dev"}})
	device := newHolder("laptop", relayv1.Role_ROLE_OWNER)
	for _, c := range []struct {
		says jwt.MapClaims
		want string
	}{
		{nil, "Signed in as ann@team.test"},
		{jwt.MapClaims{"groups": "dev", "email": "<b>@kin.test"}, "Signed in as &lt;b&gt;@kin.test"},
		{jwt.MapClaims{"email": "ann@other.test"}, "not in a domain"},
		{jwt.MapClaims{"email": "ann@notteam.test"}, "not in a domain"},
		{jwt.MapClaims{"email": "ann@team.test@other.test"}, "not in a domain"},
		{jwt.MapClaims{"email": "ann@\u212Ain.test"}, "not in a domain"},
		{jwt.MapClaims{"email": ""}, "no email address"},
		{jwt.MapClaims{"email_verified": nil}, "not verified"},
		{jwt.MapClaims{"email_verified": nil, "xms_edov": true}, "Signed in"},
		{jwt.MapClaims{"email_verified": false}, "not verified"},
		{jwt.MapClaims{"email_verified": "false"}, "not verified"},
		{jwt.MapClaims{"groups": []any{"developers", map[string]string{}}}, "not in a group"},
		{jwt.MapClaims{"groups": nil}, "not in a group"},
		{jwt.MapClaims{"aud": "another client"}, "could not confirm"},
		{jwt.MapClaims{"nonce": "another sign-in"}, "could not confirm"},
		{jwt.MapClaims{"sub": ""}, "could not confirm"},
		{jwt.MapClaims{"exp": 1}, "could not confirm"},
	} {
		invite, said := r.visit(r.callback(device, "page", c.says))
		if !strings.Contains(said, c.want) || (invite != "") != strings.HasPrefix(c.want, "Signed in") {
			t.Errorf("%v gave %q, want %q", c.says, said, c.want)
		}
	}
	_, said := r.visit(r.callback(device, "4567", jwt.MapClaims{"groups": nil}))
	equal(r.rig, said+" goes to the command line", strings.HasPrefix(said, "http://127.0.0.1:4567/?error=ann"), true)
	_, said = r.visit(r.callback(device, "page", nil) + "x")
	equal(r.rig, "a changed state is refused", strings.Contains(said, "did not start here"), true)
}

// age moves a user's last sign-on back.
func (r signOnRig) age(name string, by time.Duration) {
	records, err := redis.Open(r.config.RedisURL, store.Retention{}, r.config.Logger)
	r.ok(err)
	defer records.Close()
	r.ok(second(store.Update(r.as(""), records, store.Users, name, func(user *store.User) (*store.User, error) {
		user.SignedIn = user.SignedIn.Add(-by)
		return user, nil
	})))
}

func TestASignOnMustBeRepeated(t *testing.T) {
	r := withSignOn(t, relay.OIDC{Everyone: true, SignInEvery: time.Hour})
	laptop, invited := newHolder("laptop", relayv1.Role_ROLE_OWNER), r.device("contractor")
	r.ok(r.signOn(laptop, "key"))
	link := r.sessionOf(laptop).link(relayv1.Role_ROLE_VIEW, time.Hour)
	_, pairing := r.pair(laptop)

	r.age("ann@team.test", 50*time.Minute)
	equal(r.rig, "tokens end with the sign-on", max(r.life(laptop), r.life(link)) <= 10*time.Minute, true)
	r.age("ann@team.test", 10*time.Minute)
	phone, _, err := r.joinBy(pairing, "phone")
	r.ok(err)
	for _, h := range []holder{laptop, phone, link} {
		r.refused(second(r.issue(h, "", nil)), "SIGN_IN_NEEDED")
	}
	r.token(invited)
	r.ok(r.signOn(phone, "key"))
	r.token(laptop)
	r.token(link)
}

func TestSingleSignOnNeedsToBeToldWhoMayJoin(t *testing.T) {
	t.Parallel()
	const issuer = "https://issuer.test" // A relay asks it nothing until somebody signs in.
	for advice, config := range map[string]relay.Config{
		"anybody with an account": {PublicURL: publicURL, OIDC: relay.OIDC{Issuer: issuer, ClientID: "perch", Domains: []string{" "}}},
		"contradicts":             {PublicURL: publicURL, OIDC: relay.OIDC{Issuer: issuer, ClientID: "perch", Groups: []string{"dev"}, Everyone: true}},
		"--oidc-client-id":        {PublicURL: publicURL, OIDC: relay.OIDC{Issuer: issuer, Everyone: true}},
		"https URL":               {PublicURL: publicURL, OIDC: relay.OIDC{Issuer: "http://issuer.test", ClientID: "perch", Everyone: true}},
		"--public-url":            {OIDC: relay.OIDC{Issuer: issuer, ClientID: "perch", Everyone: true}},
	} {
		config.DataDir = t.TempDir()
		if _, err := relay.New(config); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("got %v, want %q", err, advice)
		}
	}
}
