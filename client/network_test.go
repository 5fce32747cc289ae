package client

import (
	"testing"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/home"
)

func TestKeptAuthoritiesFollowTheRelayAndPlaintextItsAddress(t *testing.T) {
	const own, inside, third = "https://relay.test", "http://inside.test", "http://third.test"
	both, authorities := conn.Trust{Authorities: "ours", AllowPlaintext: true}, conn.Trust{Authorities: "ours"}
	for _, c := range []struct {
		loginAt, relay, reachedAt string
		want                      conn.Trust
	}{
		{"", own, "", both},
		{"", own, third, authorities},
		{inside, own, inside, both},
		{inside, own, third, authorities},
		{inside, own, "", authorities},
		{"", "https://another.test", "", conn.Trust{}},
		{"", "https://another.test", third, conn.Trust{}},
	} {
		dir := t.TempDir()
		open := func(address string) *Client {
			opened, err := Open(Options{Home: dir, RelayURL: address})
			if err != nil {
				t.Fatal(err)
			}
			return opened
		}
		login := open(c.loginAt)
		login.given = both
		if err := login.home.SaveLogin(home.NewDevice(own)); err != nil || login.KeepTrust() != nil {
			t.Fatalf("cannot save the login: %v", err)
		}
		if got := open(c.reachedAt).endpoint(c.relay).Trust; got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
