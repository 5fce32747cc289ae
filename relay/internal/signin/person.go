package signin

import (
	"slices"
	"strings"
)

const google = "https://accounts.google.com"

// person is what a provider says of somebody. Providers differ on the types.
type person struct {
	Email    string `json:"email"`
	Verified any    `json:"email_verified"`
	// DomainVerified is what Microsoft Entra ID sends in place of Verified.
	DomainVerified any `json:"xms_edov"`
	// HostedDomain is Google's mark of an account that an organisation manages.
	HostedDomain any `json:"hd"`
	Groups       any `json:"groups"`

	// identity is a store.User.Identity.
	identity string
}

// verified asks for a yes: some providers let people type in any address.
func (who *person) verified() bool {
	mark := who.Verified
	if mark == nil {
		mark = who.DomainVerified
	}
	return mark == true || mark == "true" || mark == "1"
}

// complete fills in from the user info what the ID token lacks. An address comes
// with its own marks, so that it cannot borrow another's.
func (who *person) complete(more person) {
	if (who.Email == "" || !who.verified()) && more.Email != "" {
		who.Email, who.Verified, who.DomainVerified = more.Email, more.Verified, more.DomainVerified
	}
	if who.Groups == nil {
		who.Groups = more.Groups
	}
}

// notAdmitted is a refusal whose words are for the person who signed in.
type notAdmitted string

func (n notAdmitted) Error() string { return string(n) }

func (p *Provider) admit(who person) error {
	email := who.Email
	at := strings.LastIndex(email, "@")
	groups, ok := who.Groups.([]any)
	if !ok {
		groups = []any{who.Groups}
	}
	inDomain := func(domain string) bool { return LowerAddress(strings.TrimPrefix(domain, "@")) == email[at+1:] }
	inGroup := func(group string) bool { return slices.Contains(groups, any(group)) }
	switch {
	case at < 1:
		return notAdmitted("the identity provider gave no email address; ask its administrator to release the email claim")
	case !who.verified():
		return notAdmitted(email + " is not verified; verify it with the identity provider, or ask its administrator to release the email_verified claim")
	case len(p.Domains) > 0 && !slices.ContainsFunc(p.Domains, inDomain):
		return notAdmitted(email + " is not in a domain that may use this relay; sign in with another account, or ask its operator")
	case len(p.Domains) > 0 && p.issuerName() == google && who.HostedDomain == nil && !inDomain("gmail.com"):
		// Anybody can make a Google account with a work address, and keep it after leaving.
		return notAdmitted(email + " is a personal Google account; sign in with the one that your organisation manages")
	case len(p.Groups) > 0 && who.Groups == nil:
		return notAdmitted(email + " is not in a group, or the identity provider sent no groups claim; ask its administrator to release that claim")
	case len(p.Groups) > 0 && !slices.ContainsFunc(p.Groups, inGroup):
		return notAdmitted(email + " is not in a group that may use this relay; ask its operator")
	}
	return nil
}

// LowerAddress lowers only ASCII letters: Unicode's rules would turn the Kelvin
// sign into k, and one person's address into another's.
func LowerAddress(address string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, address)
}
