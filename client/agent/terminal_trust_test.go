//go:build unix

package agent_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"uuid"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

var hooksOff = []string{"--settings", `'{"disableAllHooks":true}'`}

// private lists what matches a pattern in the host's private folder.
func (d *desk) private(pattern string) []string {
	return hosted.Must(filepath.Glob(filepath.Join(filepath.Dir(d.box.Home), "tmp", "perch-*", pattern)))
}

func (d *desk) refusesThisProcess(paths ...string) {
	d.t.Helper()
	sockets := d.private("*.sock")
	if len(sockets) != 1 {
		d.Fatalf("the private folder has the sockets %v, want the host's alone", sockets)
	}
	for _, path := range paths {
		response := hosted.Must(adapt.SocketClient(sockets[0]).Post("http://perch"+path, "application/json", strings.NewReader("{}")))
		if response.Body.Close(); response.StatusCode != http.StatusForbidden {
			d.Fatalf("%s gave status %d", path, response.StatusCode)
		}
	}
}

func (d *desk) noticed(text string) {
	d.t.Helper()
	d.Until("a notice of "+text, func() bool {
		return strings.Contains(fmt.Sprint(hosted.All(d.View, (*sessionv1.Event).GetNotice)), text)
	})
}

func TestHeavyCodexsSocketServesOnlyItsUI(t *testing.T) {
	d := newDesk(t, codexUI)
	d.launch("")
	d.refusesThisProcess("/", "/rpc")
	d.Turn("still there")
}

func TestHeavyAToolCannotSpeakForClaude(t *testing.T) {
	for name, args := range map[string][]string{"with the plugin": nil, "with hooks off": hooksOff} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, claudeUI)
			d.launch("", append([]string{"--allowedTools", "Bash"}, args...)...)
			d.refusesThisProcess("/link", "/orders", "/reports", "/hook")

			const secret = `{"type":"user","uuid":"u","timestamp":"2020-01-01T00:00:00Z","message":{"content":"another project's words"}}` + "\n"
			other := uuid.New().String()
			inPlace, astray := filepath.Join(d.box.Home, ".claude", "projects", "other", other+".jsonl"), filepath.Join(d.box.Folder, other+".jsonl")
			hosted.Must(0, os.MkdirAll(filepath.Dir(inPlace), 0o700))
			for _, path := range []string{inPlace, astray} {
				hosted.Must(0, os.WriteFile(path, []byte(secret), 0o600))
			}
			// With exec, the command is a child of Claude Code, just as a hook is.
			runHook := func(how string, payload object) {
				file := filepath.Join(d.box.Folder, "payload")
				hosted.Must(0, os.WriteFile(file, hosted.Must(json.Marshal(payload)), 0o600))
				script := fmt.Sprintf("%s %s perch-claude-hook %s <%s", how, d.perch, d.private("host.sock")[0], file)
				hosted.Must(0, os.WriteFile(filepath.Join(d.box.Folder, "hook.sh"), []byte(script), 0o600))
				d.enter(d.runs("hook "+uuid.New().String()[:8], "exec sh hook.sh"))
				d.TurnEnds(done)
			}
			opening := func(path, source string) object {
				return object{"hook_event_name": "SessionStart", "session_id": other, "transcript_path": path, "source": source}
			}
			runHook("true;", opening(inPlace, "resume"))
			if results := hosted.All(d.View, (*sessionv1.Event).GetToolResult); !strings.Contains(results[0].GetOutput(), "only the agent itself") {
				d.Fatalf("a command's child was not refused")
			}
			runHook("exec", opening(astray, "resume"))
			d.noticed("which Perch does not read")
			runHook("exec", opening(inPlace, "resume"))
			runHook("exec", opening(inPlace, "clear"))
			runHook("exec", object{"hook_event_name": "PermissionRequest", "tool_name": "AskUserQuestion", "tool_input": object{}})
			d.noticed("matches no call")
			if d.State().GetAgent().GetConversationId() == other || strings.Contains(fmt.Sprint(d.Events()), "another project") || len(hosted.All(d.View, (*sessionv1.Event).GetRequest)) > 0 {
				d.Fatalf("a tool moved the mirror, or made a card")
			}
		})
	}
}

func TestHeavyClaudeBehindALauncherIsSteered(t *testing.T) {
	d := newDesk(t, claudeUI)
	actual := hosted.Must(os.Readlink(d.box.Program))
	hosted.Must(0, os.Remove(d.box.Program))
	hosted.Must(0, os.WriteFile(d.box.Program, []byte("#!/bin/sh\n"+actual+` "$@"`+"\nexit $?\n"), 0o700))
	d.launch("")
	d.Turn("from afar")
	d.aRemoteAllowClosesTheDialog()
}

func TestHeavyAGuestsPromptIsLiteralAtTheTerminal(t *testing.T) {
	forEachUI(t, func(d *desk) {
		d.launch("")
		guest := d.device.Watch(hosted.Must(d.Remote.Share(d.Context(), client.ShareOptions{Role: relayv1.Role_ROLE_PROMPT})).URL)
		wantLiteralPrompts(guest, d.box)
		if d.command == "claude" {
			// The same words at the keyboard do read the file.
			d.enter("read @diary please")
			d.Until("the typed prompt to bring the file", func() bool { return d.box.Model.Heard(diary) })
		}
	})
}
