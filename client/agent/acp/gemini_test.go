//go:build unix

package acp

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/perch/perch/internal/testkit/agents/hosted"
)

func TestOnlyTheEmptyRecordOfALoadIsRemovedBeforeGeminiStarts(t *testing.T) {
	const (
		id       = "0b5e7a11-0000-4000-8000-000000000000"
		head     = `{"sessionId":"` + id + `","projectHash":"p"}` + "\n"
		preamble = `{"id":"0","type":"user","content":[{"text":"<session_context>a</session_context>"}]}`
		message  = `{"id":"1","type":"user","content":[{"text":"hello"}]}`
		stub     = head + `{"$set":{"messages":[` + preamble + `]}}` + "\n"
	)
	home := t.TempDir()
	t.Setenv("GEMINI_CLI_HOME", home)
	chats := filepath.Join(home, ".gemini", "tmp", "project", "chats")
	hosted.Must(0, os.MkdirAll(chats, 0o700))
	name := func(minute string) string { return "session-" + minute + "-" + id[:8] + ".jsonl" }
	write := func(minute, text string) {
		hosted.Must(0, os.WriteFile(filepath.Join(chats, name(minute)), []byte(text), 0o600))
	}
	kept := map[string]string{
		"0, the first": stub,
		"a message":    stub + message + "\n",
		"a new list":   head + `{"$set":{"messages":[` + preamble + "," + message + `]}}` + "\n",
		"one line":     `{"sessionId":"` + id + `","messages":[` + message + `]}`,
		"another's":    `{"sessionId":"1b5e7a11-1111-4111-8111-111111111111"}` + "\n",
		"not JSON":     head + "hello\n",
		"not written":  "",
	}
	for minute, text := range kept {
		write(minute, text)
	}
	write("stub", stub)
	_, _ = hosted.Start(t, New([]string{"true", "--model", "google/gemini-2.5-pro"}), t.TempDir()).Wait()
	if !hosted.Exists(chats, name("stub")) {
		t.Error("another agent's start removed a record of Gemini's")
	}
	// This stand-in copies what Gemini CLI would find.
	found := t.TempDir()
	run := hosted.Start(t, New([]string{"sh", "-c", `cp "$1"/* .`, "gemini", chats}), found)
	_, _ = run.Wait()
	for minute := range kept {
		if !hosted.Exists(found, name(minute)) {
			t.Errorf("the file %q was removed", minute)
		}
	}
	if hosted.Exists(found, name("stub")) {
		t.Error("the empty record is still there")
	}
}
