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

func withClient(ctx context.Context) context.Context {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	return oidc.ClientContext(ctx, &http.Client{Timeout: 15 * time.Second, Transport: transport})
}

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	found := p.discovered.Load()
	if found == nil {
		var err error
		found, err = oidc.NewProvider(ctx, p.Issuer)
		// Providers differ on the final slash, and tokens must match theirs exactly.
		if other, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok && strings.EqualFold(strings.TrimSuffix(other.Discovered, "/"), strings.TrimSuffix(p.Issuer, "/")) {
			found, err = oidc.NewProvider(ctx, other.Discovered)
		}
		if err != nil {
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

// identify trades a code for a person who may come in.
func (p *Provider) identify(ctx context.Context, code, nonce, verifier string) (who person, err error) {
	ctx = withClient(ctx)
	provider, config, err := p.discover(ctx)
	if err != nil {
		return who, err
	}
	tokens, err := config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The body may repeat the code.
		return who, fmt.Errorf("the token endpoint answered %s %s", refused.Response.Status, refused.ErrorCode)
	}
	if err != nil {
		return who, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err != nil {
		return who, err
	}
	if token.Nonce != nonce || token.Subject == "" {
		return who, errors.New("the ID token is for another sign-in, or names nobody")
	}
	if err := token.Claims(&who); err != nil {
		return who, err
	}
	if lacking := who.Email == "" || !who.verified() || who.Groups == nil && len(p.Groups) > 0; lacking && provider.UserInfoEndpoint() != "" {
		info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil {
			return who, err
		}
		if info.Subject != token.Subject {
			return who, errors.New("the user info is about somebody else")
		}
		var more person
		if err := info.Claims(&more); err != nil {
			return who, err
		}
		who.complete(more)
	}
	who.identity, who.Email = p.issuerName()+" "+token.Subject, LowerAddress(who.Email)
	return who, p.admit(who)
}

// issuerName is the same however the operator has typed the issuer.
func (p *Provider) issuerName() string { return strings.ToLower(strings.TrimSuffix(p.Issuer, "/")) }
