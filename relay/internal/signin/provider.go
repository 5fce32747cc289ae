// Package signin is single sign-on: the relay as an OpenID Connect client. It
// ends in an invite, so that a device joins in only one way.
package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// Provider is an identity provider, and who may come in through it.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// Domains and Groups each admit everyone if empty.
	Domains, Groups []string
	// PublicURL is the relay's.
	PublicURL string

	// discovered is found on first use, so that a relay starts while its provider
	// is down.
	discovered atomic.Pointer[oidc.Provider]
}

// notAdmitted is a refusal whose words are for the person who signed in.
type notAdmitted string

func (n notAdmitted) Error() string { return string(n) }

func withClient(ctx context.Context) context.Context {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	return oidc.ClientContext(ctx, &http.Client{Timeout: 15 * time.Second, Transport: transport})
}

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	found := p.discovered.Load()
	if found == nil {
		var err error
		if found, err = oidc.NewProvider(ctx, p.Issuer); err != nil {
			return nil, nil, err
		}
		p.discovered.Store(found)
	}
	config := &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: found.Endpoint(),
		RedirectURL: p.PublicURL + "/auth/callback", Scopes: []string{oidc.ScopeOpenID, "email"},
	}
	if p.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	// Some providers need this scope for the claim, and others refuse it.
	var offers struct {
		Scopes []string `json:"scopes_supported"`
	}
	if len(p.Groups) > 0 && found.Claims(&offers) == nil && slices.Contains(offers.Scopes, "groups") {
		config.Scopes = append(config.Scopes, "groups")
	}
	return found, config, nil
}

func (p *Provider) loginURL(ctx context.Context, state, nonce, verifier string) (string, error) {
	_, config, err := p.discover(withClient(ctx))
	if err != nil {
		return "", err
	}
	return config.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), nil
}

// person is what a provider says of somebody. Providers differ on the types.
type person struct {
	Email    string `json:"email"`
	Verified any    `json:"email_verified"`
	// DomainVerified is what Microsoft Entra ID sends in place of Verified.
	DomainVerified any `json:"xms_edov"`
	Groups         any `json:"groups"`
}

// verified asks for a yes: some providers let people type in any address.
func (who person) verified() bool {
	mark := who.Verified
	if mark == nil {
		mark = who.DomainVerified
	}
	return mark == true || mark == "true" || mark == "1"
}

// user trades a code for the name of a user who may come in.
func (p *Provider) user(ctx context.Context, code, nonce, verifier string) (string, error) {
	ctx = withClient(ctx)
	provider, config, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The body may repeat the code.
		return "", fmt.Errorf("the token endpoint answered %s %s", refused.Response.Status, refused.ErrorCode)
	}
	if err != nil {
		return "", err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return "", err
	}
	if token.Nonce != nonce {
		return "", errors.New("the ID token is for another sign-in")
	}
	var who person
	if err := token.Claims(&who); err != nil {
		return "", err
	}
	if lacking := who.Email == "" || !who.verified() || who.Groups == nil && len(p.Groups) > 0; lacking && provider.UserInfoEndpoint() != "" {
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil {
			return "", err
		}
		if info.Subject != token.Subject {
			return "", errors.New("the user info is about somebody else")
		}
		if err := info.Claims(&who); err != nil {
			return "", err
		}
	}
	return p.admit(who)
}

func (p *Provider) admit(who person) (string, error) {
	email := strings.Map(lowerASCII, who.Email)
	at := strings.LastIndex(email, "@")
	groups, ok := who.Groups.([]any)
	if !ok {
		groups = []any{who.Groups}
	}
	inDomain := func(domain string) bool {
		return strings.Map(lowerASCII, strings.TrimPrefix(domain, "@")) == email[at+1:]
	}
	inGroup := func(group string) bool { return slices.Contains(groups, any(group)) }
	switch {
	case at < 1:
		return "", notAdmitted("the identity provider gave no email address; ask its administrator to release the email claim")
	case !who.verified():
		return "", notAdmitted(email + " is not verified; verify it with the identity provider, or ask its administrator to release the email_verified claim")
	case len(p.Domains) > 0 && !slices.ContainsFunc(p.Domains, inDomain):
		return "", notAdmitted(email + " is not in a domain that may use this relay; sign in with another account, or ask its operator")
	case len(p.Groups) > 0 && !slices.ContainsFunc(p.Groups, inGroup):
		return "", notAdmitted(email + " is not in a group that may use this relay; ask its operator")
	}
	return email, nil
}

// lowerASCII leaves other letters alone: Unicode's rules would turn the Kelvin
// sign into k, and one person's address into another's.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
