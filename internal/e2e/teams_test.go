//go:build unix

package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/redistest"
)

func paired(t *testing.T, with *process.Machine) *process.Machine {
	m := newMachine(t)
	m.Pipe(with.Run("pair")+"\r\n", "login", "-").Succeeds()
	return m
}

// deviceID returns the id of a machine's own device.
func deviceID(t *testing.T, m *process.Machine) string {
	for line := range strings.Lines(m.Run("devices", "--json")) {
		var device struct {
			ID   string
			This bool
		}
		if json.Unmarshal([]byte(line), &device) == nil && device.This {
			return device.ID
		}
	}
	t.Fatal("a machine is not among its user's devices")
	return ""
}

func TestDevicesPairAreRevokedAndOutliveAKeyReset(t *testing.T) {
	t.Parallel()
	r := startRelay(t)
	laptop, second := newMachine(t), newMachine(t)
	refused(t, laptop.Start("pair"), "logged in")
	old := startSession(t, r.signIn(laptop, "ada"))

	invite := r.machine.Run(append([]string{"relay", "invite", "ada"}, r.flags...)...)
	refused(t, second.Start("login", invite), "perch pair")
	link := laptop.Run("pair")
	refused(t, second.Start("login", link[:len(link)-3]), "cut off")
	second.Run("login", "<"+link+">")
	refused(t, newMachine(t).Start("login", link), "used")
	second.Run("send", old.id[:6], "from the second machine")
	refused(t, r.signIn(newMachine(t), "grace").Start("devices", "revoke", deviceID(t, second)), "no device has")

	shared := second.Run("share", old.id)
	laptop.Run("devices", "revoke", deviceID(t, second)[:8])
	refused(t, second.Start("ls"), "revoked|sign")
	refused(t, newMachine(t).Start("watch", shared), "revoked")

	stolen := paired(t, laptop)
	laptop.Run("devices", "reset-key")
	refused(t, stolen.Start("ls"), "revoked|sign")
	fresh := startSession(t, laptop)
	refused(t, stolen.Start("watch", fresh.id), "no key")
	third := paired(t, laptop)
	third.Run("send", old.id, "under the old key")
	third.Run("send", fresh.id, "under the new key")
	process.Await(t, "the prompts", func() bool { return len(old.prompts()) == 2 && len(fresh.prompts()) == 1 })

	id := deviceID(t, third)
	third.Run("logout")
	wantIn(t, "the devices", laptop.Run("devices"), "(this one)", "!"+id[:8])
	refused(t, third.Start("logout"), "not logged in")

	// With every device lost, the unspent invite starts the account over.
	last := newMachine(t)
	last.Run("login", invite, "--reset-key")
	wantIn(t, "the sessions", last.Run("ls"), "no key")
	refused(t, laptop.Start("ls"), "revoked|sign")
	laptop.Run("logout")
}

func TestLinksAreListedAndRevokedOneByOne(t *testing.T) {
	t.Parallel()
	r := startRelay(t)
	ada, guest := r.signIn(newMachine(t), "ada"), newMachine(t)
	host, id := startDemo(ada)
	grace, slide := ada.Run("share", id, "--name", "Grace", "--role", "prompt"), ada.Run("share", id, "--name", "slide")
	guest.Start("watch", grace)
	host.Prints(`Watching: Grace \(prompt\)`)
	host.Kill()

	wantIn(t, "the links", ada.Run("links", id), "prompt", "Grace", "slide", "!"+grace[len(grace)-20:])
	refused(t, guest.Start("links", grace), "owner|role")
	refused(t, ada.Start("unshare", id, "Gracie"), "no link has")
	r.kill()
	refused(t, ada.Start("unshare", slide, "--timeout", "1s"), "revocation failed")
	r.start()
	ada.Run("unshare", id, "grace")
	wantIn(t, "the links", ada.Run("links", id, "--json"), "!Grace", `"name":"slide"`)
	refused(t, guest.Start("watch", grace), "revoked")
	guest.Run("watch", slide, "--no-follow")
}

func TestRevokingCutsOffViewersOnEveryNode(t *testing.T) {
	need.Program(t, "redis-server")
	t.Parallel()
	f := startFleet(t, redistest.Start(t).URL())
	ada := f.addUser()
	s, phone := startSession(t, ada), paired(t, ada)
	link, kept := ada.Run("share", s.id), ada.Run("share", s.id)
	bystander := newMachine(t).Start("watch", kept, "--json")
	for _, revoked := range []struct {
		what, session string
		on            *process.Machine
		command       []string
	}{
		{"link", link, newMachine(t), []string{"unshare", link}},
		{"device", s.id, phone, []string{"devices", "revoke", deviceID(t, phone)}},
	} {
		var viewers []*process.Process
		for _, n := range f.nodes {
			viewers = append(viewers, revoked.on.Start("watch", revoked.session, "--json", "--relay", "http://"+n.address))
			viewers[len(viewers)-1].Prints(`"state":`)
		}
		ada.Run(revoked.command...)
		start := time.Now()
		for _, viewer := range viewers {
			viewer.Says("revoked|sign")
		}
		t.Logf("the %s's viewers on %d nodes had been told %v after the command", revoked.what, len(viewers), time.Since(start))
		ada.Run("send", s.id, "after the "+revoked.what)
		bystander.Prints(`"reply":\{[^}]*after the ` + revoked.what)
		for _, viewer := range viewers {
			wantIn(t, "a revoked viewer", viewer.Stdout(), "!after the "+revoked.what)
		}
	}
	for _, n := range f.nodes {
		_, keys, _ := strings.Cut(link, "#")
		wantIn(t, "a node's log", n.Stderr(), "!"+keys[:16], "!eyJ")
	}
}
