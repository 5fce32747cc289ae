package client_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
	"github.com/perch/perch/relay"
)

func TestLogoutRemovesTheKeyUnlessItIsTheOnlyCopy(t *testing.T) {
	s := newStage(t)
	key := must(home.Home(s.home).Keys())[0]
	logOut := func(dir string, options client.LogoutOptions, wantRemoved bool) {
		t.Helper()
		removed := must(s.open(dir).Logout(s.ctx(), options))
		if has := slices.Contains(must(home.Home(dir).Keys()), key); removed != wantRemoved || has == wantRemoved || s.open(dir).LoggedIn() {
			t.Errorf("with %+v: says removed is %v, and has the key is %v", options, removed, has)
		}
	}
	paired := func() string {
		dir := t.TempDir()
		must(s.open(dir).Login(s.ctx(), must(s.client.Pair(s.ctx())).URL))
		return dir
	}
	logOut(paired(), client.LogoutOptions{KeepKey: true}, false)

	lent := paired()
	own := must(home.Home(lent).Keys())[1]
	earlier := s.hostOn(s.open(lent), client.HostOptions{})
	earlier.Describe(func(agent *sessionv1.Agent) { agent.ConversationId = "the agent's own" })
	earlier.Reply("before")
	s.finish(earlier)
	logOut(lent, client.LogoutOptions{}, true)
	if keys := must(home.Home(lent).Keys()); slices.Index(keys, own) != 1 {
		t.Errorf("the key from before pairing is at %d", slices.Index(keys, own))
	}

	// The journal needs no key, and goes on as another user's.
	must(s.open(lent).Login(s.ctx(), must(relay.Invite(s.ctx(), s.config, "grace"))))
	if err := s.open(lent).Sync(s.ctx(), earlier.host.ID()); !strings.Contains(fmt.Sprint(err), "perch export") {
		t.Errorf("a sync with no key says %v", err)
	}
	later := s.hostOn(s.open(lent), client.HostOptions{Continue: true})
	if later.host.ID() == earlier.host.ID() || later.Previous().GetConversationId() != "the agent's own" {
		t.Errorf("session %s goes on after %v", later.host.ID(), later.Previous())
	}
	shared := must(must(s.open(lent).Resolve(s.ctx(), later.host.ID())).Share(s.ctx(), client.ShareOptions{}))
	s.awaitReply(s.watch(shared.URL, client.WatchOptions{From: 1}), "before")

	logOut(s.home, client.LogoutOptions{}, false)
}

func TestLogoutDoesNotTakeAnEarlierLoginForAnotherDevice(t *testing.T) {
	s := newStage(t)
	dir := t.TempDir()
	c := s.open(dir)
	logIn := func() { must(c.Login(s.ctx(), must(relay.Invite(s.ctx(), s.config, "grace")))) }
	logIn()
	must(0, c.ForgetLogin())
	logIn()
	logIn()
	keys := must(home.Home(dir).Keys())
	if must(c.Logout(s.ctx(), client.LogoutOptions{})) || !slices.Equal(must(home.Home(dir).Keys()), keys) {
		t.Error("the only copy of the key is gone")
	}
}

func TestLogoutInACopiedFolderLeavesTheOriginalSignedIn(t *testing.T) {
	s := newStage(t)
	copied := s.copyHome()
	must(0, copied.ForgetLogin())
	must(copied.Login(s.ctx(), must(s.client.Pair(s.ctx())).URL))
	must(copied.Logout(s.ctx(), client.LogoutOptions{}))
	if _, err := s.open(s.home).Account(s.ctx()); err != nil {
		t.Error(err)
	}
}

func TestLogoutCountsNeitherABrowserNorAnUnfinishedPairing(t *testing.T) {
	s := newStage(t)
	pair := func(keysOnDisk bool) *conn.Relay {
		relayURL, pairing, err := link.ParsePairing(must(s.client.Pair(s.ctx())).URL)
		secret, endpoint := ids.NewSecret(), conn.Endpoint{URL: must(relayURL, err)}
		must(0, (&conn.Relay{Endpoint: endpoint}).Call(s.ctx(), func(ctx context.Context, api relayv1.RelayServiceClient) error {
			_, err := api.Login(ctx, &relayv1.LoginRequest{
				Invite: seal.Pairing(pairing).Invite(), DeviceId: ids.Credential(secret), DeviceName: "other", KeysOnDisk: keysOnDisk,
			})
			return err
		}))
		return &conn.Relay{Endpoint: endpoint, Secret: func() (string, error) { return secret, nil }}
	}
	pair(true)
	must(0, pair(false).Call(s.ctx(), func(ctx context.Context, api relayv1.RelayServiceClient) error {
		_, err := api.ListDevices(ctx, &relayv1.ListDevicesRequest{})
		return err
	}))
	keys := must(home.Home(s.home).Keys())
	if must(s.client.Logout(s.ctx(), client.LogoutOptions{})) || !slices.Equal(must(home.Home(s.home).Keys()), keys) {
		t.Error("what may be the only copy of the key is gone")
	}
}
