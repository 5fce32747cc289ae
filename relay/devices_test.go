package relay_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
)

// pair offers a pairing, and returns it with its invite.
func (r *rig) pair(by holder) (*relayv1.CreatePairingRequest, string) {
	r.Helper()
	invite := ids.NewSecret()
	request := &relayv1.CreatePairingRequest{PairingId: ids.Credential(invite), Keyring: sealed("keys")}
	r.ok(second(r.a.CreatePairing(r.as(r.token(by)), request)))
	return request, invite
}

func (r *rig) joinBy(invite, name string) (holder, *relayv1.LoginResponse, error) {
	h := newHolder(name, relayv1.Role_ROLE_OWNER)
	response, err := r.b.Login(r.as(""), &relayv1.LoginRequest{Invite: invite, DeviceId: h.sender.GetId(), DeviceName: name})
	return h, response, err
}

func (r *rig) devices(as holder) string {
	r.Helper()
	list, err := r.b.ListDevices(r.as(r.token(as)), &relayv1.ListDevicesRequest{})
	r.ok(err)
	var names []string
	for _, d := range list.GetDevices() {
		names = append(names, d.GetName())
	}
	return strings.Join(names, ", ")
}

func (r *rig) revokeDevice(as, which holder) error {
	return second(r.a.RevokeDevice(r.as(r.token(as)), &relayv1.RevokeDeviceRequest{DeviceId: which.sender.GetId()}))
}

func TestAPairingCarriesTheKeyringToOneDevice(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		laptop, bob := r.device("ann"), r.device("bob")
		_, _, err := r.joinBy(r.invite("ann"), "keyless")
		r.refused(err, "PAIRING_NEEDED")

		pairing, invite := r.pair(laptop)
		usedBy := func(as holder) (string, error) {
			state, err := r.a.GetPairing(r.as(r.token(as)), &relayv1.GetPairingRequest{PairingId: pairing.GetPairingId()})
			return state.GetDevice().GetName(), err
		}
		r.refused(second(usedBy(bob)), "NOT_FOUND")
		r.refused(second(r.a.CreatePairing(r.as(r.token(bob)), pairing)), "FORBIDDEN")
		phone, response, err := r.joinBy(invite, "phone")
		r.ok(err)
		equal(r, "the response", response.GetUser()+" "+string(response.GetKeyring().GetPayload()), "ann keys")
		name, _ := usedBy(laptop)
		equal(r, "the device that paired", name, "phone")
		r.ok(second(r.a.CreatePairing(r.as(r.token(laptop)), pairing)))
		_, _, err = r.joinBy(invite, "onlooker")
		r.refused(err, "BAD_CREDENTIAL")
		r.ok(second(r.a.Login(r.as(""), &relayv1.LoginRequest{Invite: invite, DeviceId: phone.sender.GetId(), DeviceName: "phone"})))
		equal(r, "the devices", r.devices(phone), "ann's laptop, phone")
		// The phone has had a token, so others may have read its id.
		r.refused(second(r.b.Login(r.as(""), phone.login(invite, "ann"))), "BAD_CREDENTIAL")
		name, _ = usedBy(laptop)
		equal(r, "the device that paired, after its first token", name, "phone")

		_, orphan := r.pair(phone)
		r.ok(r.revokeDevice(phone, phone))
		_, _, err = r.joinBy(orphan, "late")
		r.refused(err, "BAD_CREDENTIAL")
		r.refused(second(r.b.Login(r.as(""), phone.login(invite, "ann"))), "BAD_CREDENTIAL")
		equal(r, "the devices", r.devices(laptop), "ann's laptop")
	})
}

func TestRevokingADeviceEndsItsStreamsAndLinks(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s, other := r.session(), r.device("ann")
		link := s.link(relayv1.Role_ROLE_PROMPT, time.Hour)
		h, viewers := s.host(r.b, 1), append(s.watch(s.from(1)), s.watchAs(r.token(link), watchSocket, r.b, s.from(1)))
		r.refused(r.revokeDevice(r.device("bob"), s.by), "NOT_FOUND")
		r.ok(r.revokeDevice(other, s.by))
		r.ok(r.revokeDevice(other, s.by))

		viewers.ended("BAD_CREDENTIAL")
		r.refused(h.end(), "BAD_CREDENTIAL")
		r.refused(second(r.issue(s.by, "", nil)), "BAD_CREDENTIAL")
		r.refused(second(r.issue(link, "", nil)), "BAD_CREDENTIAL")
		token, err := r.issue(other, s.id, nil)
		r.ok(err)
		links, err := r.b.ListLinks(r.as(token), &relayv1.ListLinksRequest{SessionId: s.id})
		equal(r, "the links left", fmt.Sprint(links.GetLinks(), err), "[] <nil>")
		for _, line := range []string{"signed in", "link created", "device revoked", "link revoked"} {
			equal(r, "the log says "+line, strings.Contains(r.log.String(), `level=INFO msg="`+line+`" user=ann`), true)
		}
	})
}

func TestTheHostIsToldOfARevokedLinkBeforeItsCommandRuns(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		link := s.link(relayv1.Role_ROLE_APPROVE, time.Hour)
		r.ok(second(r.b.Send(r.as(r.token(link)), s.command("sent in time"))))
		s.revoke(link)
		h := s.host(r.a, 1)
		command, notice := h.delivery(), h.delivery()
		equal(r, "the mark on the command", command.GetRevokedId(), link.sender.GetId())
		equal(r, "the notice", notice.GetRevokedId(), link.sender.GetId())
		equal(r, "the notice's command", notice.GetCommand(), nil)
	})
}

func TestResettingTheKeyLeavesOneDevice(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		laptop, stolen := r.device("ann"), r.session()
		viewers := stolen.watch(stolen.from(1))
		_, stale := r.pair(laptop)
		reset, err := r.a.ResetKey(r.as(r.token(laptop)), &relayv1.ResetKeyRequest{KeyFingerprint: fingerprint("new")})
		r.ok(err)
		equal(r, "the device revoked", reset.GetRevoked()[0].GetId(), stolen.by.sender.GetId())
		viewers.ended("BAD_CREDENTIAL")
		_, _, err = r.joinBy(stale, "phone")
		r.refused(err, "BAD_CREDENTIAL")

		replacement := newHolder("replacement", relayv1.Role_ROLE_OWNER)
		login := replacement.login(r.invite("ann"), "ann")
		r.refused(second(r.b.Login(r.as(""), login)), "PAIRING_NEEDED")
		token := r.token(laptop)
		login.ResetKey = true
		r.ok(second(r.b.Login(r.as(""), login)))
		r.refused(second(r.a.ListSessions(r.as(token), &relayv1.ListSessionsRequest{})), "BAD_CREDENTIAL")
		equal(r, "the devices", r.devices(replacement), "replacement")
	})
}

func TestEnrollCanBeRepeatedAndFollowsANewKey(t *testing.T) {
	r := onDisk(t, relay.Config{})
	owner := newHolder("laptop", relayv1.Role_ROLE_OWNER)
	for _, key := range []string{"first", "first", "second"} {
		r.ok(r.a.Enroll(r.as(""), "local", owner.sender, fingerprint(key)))
		list, err := r.a.ListDevices(r.as(r.token(owner)), &relayv1.ListDevicesRequest{})
		r.ok(err)
		equal(r, "the fingerprint", string(list.GetKeyFingerprint()), string(fingerprint(key)))
	}
}

func TestAnOperatorListsAndRemovesUsersWhileNodesRun(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s, bob := r.session(), r.sessionOf(r.device("bob"))
		r.device("ann")
		users := func() (text string) {
			list, err := relay.Users(r.as(""), r.config)
			r.ok(err)
			for _, user := range list {
				text += fmt.Sprint(user.Name, " ", user.Devices, "; ")
			}
			return text
		}
		equal(r, "the users", users(), "ann 2; bob 1; ")
		h, bobs, unused := s.host(r.b, 1), bob.host(r.a, 1), r.invite("ann")
		link := s.link(relayv1.Role_ROLE_VIEW, time.Hour)
		guest := s.watchAs(r.token(link), watchSocket, r.b, s.from(1))

		r.ok(relay.RemoveUser(r.as(""), r.config, "ann"))
		r.refused(second(r.issue(link, "", nil)), "BAD_CREDENTIAL")
		r.refused(second(r.a.Login(r.as(""), newHolder("new", 0).login(unused, "ann"))), "BAD_CREDENTIAL")
		for _, err := range []error{h.end(), second(guest.frame())} {
			equal(r, "the next step", relayv1.RefusalOf(err).GetAction(), relayv1.Refusal_ACTION_STOP)
		}
		r.await("the session to go", func() bool { return outcome(second(r.issue(bob.by, s.id, nil))) == "NOT_FOUND" })
		bobs.store(story.Span(1, 1))
		equal(r, "the users", users(), "bob 1; ")
		equal(r, "a second removal fails", relay.RemoveUser(r.as(""), r.config, "ann") != nil, true)
	})
}

func TestTheSessionQuotaIsPerUser(t *testing.T) {
	onBothStores(t, relay.Config{MaxSessions: 2}, func(r *rig) {
		ann := r.device("ann")
		first, third := r.sessionOf(ann), r.sessionOf(ann)
		first.host(r.a, 1)
		r.sessionOf(ann).host(r.a, 1)
		err := second(third.dial(r.as(third.owner), r.b, third.hello(1, "first", 1, 0)))
		r.refused(err, "QUOTA")
		equal(r, "the refusal names the next step", strings.Contains(err.Error(), "perch rm"), true)
		first.host(r.b, 2).hangUp()
		r.sessionOf(r.device("bob")).host(r.a, 1)
		r.ok(second(r.a.DeleteSession(r.as(first.owner), &relayv1.DeleteSessionRequest{SessionId: first.id})))
		third.host(r.b, 2)
	})
}

func TestSigningKeysRotateWithoutSigningAnyoneOut(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s, rotated := r.session(), r.config
	rotated.SigningKey, rotated.OldSigningKeys = ids.Random(32), [][]byte{r.config.SigningKey}
	r.ok(r.b.Shutdown(context.Background()))
	r.b = r.start(rotated)
	s.watch(s.from(1))
	renewed, err := r.issue(s.by, s.id, s.claim)
	r.ok(err)

	rotated.OldSigningKeys = nil
	finished := r.start(rotated)
	s.watchAs(renewed, watchGRPC, finished, s.from(1))
	r.refused(second(watchGRPC(r, finished, s.owner, s.from(1))), "BAD_TOKEN")
}

func TestAStoreThatNoNodeHasUsedIsNotTakenForOneWithNoUsers(t *testing.T) {
	t.Parallel()
	if _, err := relay.Users(t.Context(), relay.Config{DataDir: t.TempDir()}); !strings.Contains(fmt.Sprint(err), "no relay has run") {
		t.Errorf("got %v", err)
	}
}
