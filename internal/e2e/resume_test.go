//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/transcript"
	"github.com/perch/perch/internal/testkit/history"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/proxy"
	"github.com/perch/perch/internal/testkit/redistest"
)

// A screen is what a viewer would draw, drafts included.
type screen struct {
	mu    sync.Mutex
	items transcript.Transcript
}

func (s *screen) update(update client.Update) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if update.Event != nil {
		s.items.Apply(update.Event)
	} else if update.Draft != nil {
		s.items.Draft(update.Draft)
	}
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text strings.Builder
	for _, item := range s.items.Items() {
		fmt.Fprintf(&text, "%s %s: %s|", item.Kind, item.Status, item.Text())
	}
	return text.String()
}

func (s *screen) await(t *testing.T, text string) {
	t.Helper()
	if !process.Eventually(func() bool { return strings.Contains(s.String(), text) }) {
		t.Fatalf("the screen never showed %q:\n%s", text, s)
	}
}

func TestAViewerWhoReturnsThroughAnotherNodeSeesWhatOneWhoStayedSees(t *testing.T) {
	t.Parallel()
	f := startFleet(t, redistest.Start(t).URL())
	mine := f.addUser()
	_, id := startDemo(mine)
	phone := proxy.Start(t, f.nodes[0].address)
	var stayed, returned screen
	openViewer(t, client.Options{Home: mine.Home, RelayURL: f.nodes[2].address}, id, client.WatchOptions{From: 1, OnUpdate: stayed.update})
	viewer := openViewer(t, client.Options{Home: mine.Home, RelayURL: phone.URL()}, id, client.WatchOptions{From: 1, OnUpdate: returned.update})

	left, back := newGate(t), newGate(t)
	mine.Run("send", id, fmt.Sprintf("after() { until [ -e $1 ]; do sleep 0.05; done; }; echo one; after %s; echo two; after %s; echo three", left, back))
	stayed.await(t, "request open")
	mine.Run("approve", id)
	returned.await(t, "tool running: one\n|")
	phone.Route()
	phone.Cut(proxy.All)
	left.open()
	mine.Run("send", id, "echo queued")
	stayed.await(t, "tool running: one\ntwo\n|")
	stayed.await(t, "prompt queued")

	phone.Route(f.nodes[1].address)
	returned.await(t, stayed.String())
	back.open()
	returned.await(t, "request open")
	if _, err := viewer.Answer(patient(t), viewer.Requests()[0], "allow", ""); err != nil {
		t.Fatal(err)
	}
	stayed.await(t, "tool done: queued\n|")
	process.Await(t, "the two screens to be the same", func() bool { return returned.String() == stayed.String() })
}

func TestASlowViewerGoesOnFromItsCursorEachTimeItIsDropped(t *testing.T) {
	t.Parallel()
	const count, size, megabit = 200, 4000, 125_000
	relay := startRelay(t)
	mine := relay.signIn(newMachine(t), "ana")
	s := startSession(t, mine)
	mine.Run("send", s.id, fmt.Sprintf("say %d %d; exit 0", count, size))
	s.Succeeds()
	journal := readJournal(t, mine, s.id)

	phone := proxy.Start(t, relay.front.Addr())
	phone.Throttle(megabit)
	o := observe(t, client.Options{Home: mine.Home, RelayURL: phone.URL()}, s.id, "the phone")
	var cut time.Time
	for range 2 {
		// Until then, events may still come that the last connection had received.
		process.Await(t, "a new connection", func() bool { return o.glance().liveAt.After(cut) })
		place := o.glance().last
		process.Await(t, "some of the replay", func() bool { return o.glance().last > place+count/8 })
		if cut = time.Now(); phone.Cut(proxy.All) == 0 || o.glance().last == uint64(len(journal)) {
			t.Fatal("there was no replay to cut")
		}
	}
	process.Await(t, "the whole replay", func() bool { return o.glance().last == uint64(len(journal)) })
	o.Close()
	if err := history.Check(history.Session{Journal: journal, Viewers: []history.Viewer{o.record}}); err != nil || o.glance().resets > 0 {
		t.Errorf("%d resets, %v", o.glance().resets, err)
	}
	if got := phone.Downloaded(); got > count*size*3/2 {
		t.Errorf("it took %d bytes to replay %d", got, count*size)
	}
}

func TestProcessesThatShareALoginAllRenewThoughAReplyIsLost(t *testing.T) {
	t.Parallel()
	const life = 2 * time.Second
	relay := startRelay(t, "--access-ttl", life.String())
	mine := relay.signIn(newMachine(t), "ana")
	var sessions []*session
	var viewers, all []*process.Process
	for range 4 {
		s := startSession(t, mine)
		viewer := mine.Start("watch", "--json", s.id)
		viewer.Prints(`"state"`)
		sessions, viewers, all = append(sessions, s), append(viewers, viewer), append(all, s.Process, viewer)
	}
	var login struct{ Data struct{ Secret string } }
	saved, _ := os.ReadFile(filepath.Join(mine.Home, "login.json"))
	if err := json.Unmarshal(saved, &login); err != nil || login.Data.Secret == "" {
		t.Fatalf("no secret in the login: %v", err)
	}

	// As when a laptop sleeps, every token expires before it can be renewed.
	for _, p := range all {
		p.Signal(syscall.SIGSTOP)
	}
	process.Await(t, "every stream to expire", func() bool { return relay.metric("perch_hosts")+relay.metric("perch_viewers") == 0 })
	dropped := relay.front.DropReply(login.Data.Secret)
	for _, p := range all {
		p.Signal(syscall.SIGCONT)
	}
	select {
	case <-dropped:
	case <-patient(t).Done():
		t.Fatal("nobody asked for a token")
	}
	for i, s := range sessions {
		mine.Run("send", s.id, "say 2; exit 0")
		wantEqual(t, "replies", replies(parse(t, viewers[i].Succeeds())), lines(2))
	}
}
