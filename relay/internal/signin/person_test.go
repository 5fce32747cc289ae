package signin

import "testing"

// admit only reads the text: nothing here is dialled.
func TestADomainAtGoogleAdmitsOnlyAccountsThatItManages(t *testing.T) {
	p := &Provider{Issuer: google + "/", Domains: []string{"team.test", "gmail.com"}}
	for who, want := range map[person]bool{
		{Email: "ann@team.test", Verified: true, HostedDomain: "team.test"}: true,
		{Email: "ann@team.test", Verified: true}:                            false,
		{Email: "ann@gmail.com", Verified: true}:                            true,
	} {
		if err := p.admit(who); (err == nil) != want {
			t.Errorf("%v gave %v", who, err)
		}
	}
}

func TestAnAddressFromTheUserInfoNeedsItsOwnMark(t *testing.T) {
	for _, c := range []struct{ token, info, want person }{
		{person{Email: "a@x", Verified: true}, person{Email: "b@x", Groups: "dev"}, person{Email: "a@x", Verified: true, Groups: "dev"}},
		{person{Verified: true}, person{Email: "b@x"}, person{Email: "b@x"}},
		{person{Email: "a@x"}, person{Verified: true}, person{Email: "a@x"}},
		{person{Email: "a@x"}, person{Email: "a@x", Verified: true}, person{Email: "a@x", Verified: true}},
	} {
		if c.token.complete(c.info); c.token != c.want {
			t.Errorf("got %v, want %v", c.token, c.want)
		}
	}
}
