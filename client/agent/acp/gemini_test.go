//go:build unix

package acp

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/perch/perch/internal/testkit/agents"
	"github.com/perch/perch/internal/testkit/agents/hosted"
	"github.com/perch/perch/internal/testkit/need"
)

func TestOnlyTheEmptyRecordOfALoadIsRemovedBeforeGeminiStarts(t *testing.T) {
	const (
		id       = "0b5e7a11-0000-4000-8000-000000000000"
		head     = `{"sessionId":"` + id + `","projectHash":"p"}` + "\n"
		preamble = `{"id":"0","type":"user","content":[{"text":"<session_context>a</session_context>"}]}`
		message  = `{"id":"1","type":"user","content":[{"text":"hello"}]}`
		stub     = head + `{"$set":{"messages":[` + preamble + `]}}` + "\n"
		lineStub = head + preamble + "\n"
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
		"a patch":      lineStub + `{"$patch":{"updates":[` + message + `]}}` + "\n",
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
	write("stub in lines", lineStub)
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
	if hosted.Exists(found, name("stub")) || hosted.Exists(found, name("stub in lines")) {
		t.Error("an empty record is still there")
	}
}

func TestHeavyTheRealGeminisEmptyRecordIsToldFromItsConversation(t *testing.T) {
	need.Heavy(t)
	box := agents.Gemini(t)
	box.Enter()
	run := hosted.Start(t, Gemini(nil), box.Folder)
	run.Until("a conversation", func() bool { return run.State().GetAgent().GetConversationId() != "" })
	shortID := run.State().GetAgent().GetConversationId()[:8]
	own := geminiFiles("*-" + shortID)[0]
	empty := hosted.Must(os.ReadFile(own))
	run.Turn("hello")
	run.Stop()

	// This is what a load leaves if it is killed in the conversation's first minute.
	stub := strings.Replace(own, "-"+shortID, "-1-"+shortID, 1)
	hosted.Must(0, os.WriteFile(stub, empty, 0o600))
	removeGeminiStubs()
	if left := geminiFiles("*-" + shortID); !slices.Equal(left, []string{own}) || isEmptyRecord(own, shortID) {
		t.Errorf("the files are %q, want %q alone, and not empty; the empty record was\n%s", left, own, empty)
	}
}

func TestAMinutesSecondFileFollowsItsFirst(t *testing.T) {
	home := t.TempDir()
	t.Setenv("GEMINI_CLI_HOME", home)
	chats := filepath.Join(home, ".gemini", "tmp", "project", "chats")
	hosted.Must(0, os.MkdirAll(chats, 0o700))
	var want []string
	for _, when := range []string{"12-06", "12-06-1", "12-07"} {
		want = append(want, filepath.Join(chats, "session-2027-01-08T"+when+"-abcdef01.jsonl"))
		hosted.Must(0, os.WriteFile(want[len(want)-1], nil, 0o600))
	}
	if got := geminiFiles("*-????????"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAGeminiKnownToBeSafeSkipsTheFirstMinute(t *testing.T) {
	for version, want := range map[string]bool{"": true, "nightly": true, "0.9.0": true, "0.61.0": true, "0.72.0": false, "0.100.1": false, "1.0.0": false} {
		if got := geminiOverwrites(version); got != want {
			t.Errorf("version %q overwrites: %t", version, got)
		}
	}
}

func TestGeminisCachedTokensCountOnce(t *testing.T) {
	var gemini geminiUsage
	gemini.Meta.Quota.Count.Input, gemini.Meta.Quota.Count.Output = 1000, 50
	if got := gemini.usage(nil); got.InputTokens != 1000 || got.OutputTokens != 50 {
		t.Errorf("without ACP's field, got %+v", got)
	}
	if got := gemini.usage(&sdk.Usage{InputTokens: 1000, OutputTokens: 50, CachedReadTokens: new(int64(900))}); got.InputTokens != 100 || value(got.CachedReadTokens) != 900 {
		t.Errorf("with 900 cached tokens, got %+v", got)
	}
}
