package client_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/internal/testkit/proxy"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
	"github.com/perch/perch/relay"
)

// The sample is a state folder in format 1, with made-up keys. It must never be
// rewritten: a later format gets a sample of its own.
const sampleFolder, sampleSession = "testdata/format-1", "iid6zsgnztwo6tpgzox5r2lscoyxipd7"

func copySample(t *testing.T) string {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS(sampleFolder)))
	return dir
}

func TestAStateFolderOfFormat1OpensWhole(t *testing.T) {
	s := newStage(t)
	dir := copySample(t)
	c := s.open(dir)
	want := home.Device{Relay: "http://perch.example.com", User: "ada", Name: "laptop", Secret: "cRw6jRUuC0cGL4fwm0uV_Q"}
	if login, local := must(home.Home(dir).Device()), must(c.Local()); login != want || local.Device.GetName() != "ada@laptop" {
		t.Errorf("the login is %+v, and the local device %v", login, local.Device)
	}
	if info := must(c.Journals())[0]; info.ID != sampleSession || info.Folder != "/srv/shop" || info.Hosted.Year() != 2027 {
		t.Errorf("the journal is %+v", info)
	}
	var said []string
	var count int
	must(0, c.ReadJournal(sampleSession, client.ReadOptions{Unmasked: true}, func(event *sessionv1.Event) error {
		text := event.GetPrompt().GetText() + event.GetRequest().GetCall().GetSubject() + event.GetResolution().GetOptionId() + event.GetReply().GetText()
		if count++; text != "" {
			said = append(said, text)
		}
		return nil
	}))
	if count != 21 || !slices.Equal(said, []string{"Show the settings", "cat .env", "allow", "DB_PASSWORD=m4de-up-f0r-th1s"}) {
		t.Errorf("%d events say %q", count, said)
	}

	// The key still claims the session, and the stored index finds what a new run needs.
	must(c.Login(s.ctx(), must(relay.Invite(s.ctx(), s.config, "grace"))))
	s.client = c
	p := s.hostOn(c, client.HostOptions{Resume: sampleSession, SSH: "build.example.com"})
	if p.host.ID() != sampleSession || p.Previous().GetConversationId() != "conversation-1" || !p.Mirrored("record-1") {
		t.Errorf("session %s goes on after %v", p.host.ID(), p.Previous())
	}
	s.awaitReply(s.watch(sampleSession, client.WatchOptions{From: 1}), "DB_PASSWORD=[masked]")
	index := filepath.Join("sessions", sampleSession, "index")
	if !bytes.HasPrefix(must(os.ReadFile(filepath.Join(dir, index))), must(os.ReadFile(filepath.Join(sampleFolder, index)))) {
		t.Error("the index was rebuilt differently")
	}
}

func TestEveryFileOfANewerFormatIsRefusedByNameAndLeftAlone(t *testing.T) {
	t.Parallel()
	files := must(fs.Glob(os.DirFS(sampleFolder), "*.json"))
	for _, name := range append(files, must(fs.Glob(os.DirFS(sampleFolder), "sessions/*/*.json"))...) {
		for text, want := range map[string]string{`{"version":2,"data":7}`: "newer Perch (format 2); upgrade", `{}`: "is damaged"} {
			dir := copySample(t)
			path := filepath.Join(dir, name)
			must(0, os.WriteFile(path, []byte(text), 0o600))
			// Should a host start after all, it finds no relay to call.
			c, err := client.Open(client.Options{Home: dir, RelayURL: proxy.Start(t).URL()})
			if err == nil {
				_, err = c.Local()
			}
			if err == nil {
				_, err = c.Host(t.Context(), client.Turns("none", nil), client.HostOptions{Resume: sampleSession, SSH: "build.example.com"})
			}
			if !strings.Contains(fmt.Sprint(err), want) || !strings.Contains(fmt.Sprint(err), path) || string(must(os.ReadFile(path))) != text {
				t.Errorf("%s holding %s: %v", name, text, err)
			}
		}
	}
}
