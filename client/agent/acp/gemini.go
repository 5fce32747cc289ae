package acp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	geminiName     = "gemini-cli"
	geminiPreamble = "<session_context>"
)

// To load a conversation, Gemini CLI first starts an empty record in a file named for
// the id and the present minute. That is a second file, a stub, which its next start
// takes for a broken session and deletes, along with every other of that id. Version
// 0.72 removes the stub itself, but only if the load gets far enough. Version 0.61
// never does, and in the minute when the conversation began it writes the empty
// record over the conversation's own file.

// namesGemini reports whether an argument is Gemini CLI's program or package, rather
// than a model or a folder.
func namesGemini(argument string) bool {
	name, _, _ := strings.Cut(filepath.Base(argument), "@")
	return slices.Contains([]string{"gemini", "gemini.cmd", "gemini.js", "gemini-cli"}, name)
}

// geminiFiles returns the paths of the records whose names match, in order of
// folder and then of age.
func geminiFiles(name string) []string {
	home, _ := os.UserHomeDir()
	home = cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home)
	found, _ := fs.Glob(os.DirFS(home), ".gemini/tmp/*/chats/session-"+name+".json*")
	for i, file := range found {
		found[i] = filepath.Join(home, file)
	}
	// A minute's second file has a count before the id, which must not sort against the id.
	withoutID := func(path string) string { return path[:strings.LastIndexByte(path, '-')] }
	slices.SortStableFunc(found, func(a, b string) int { return strings.Compare(withoutID(a), withoutID(b)) })
	return found
}

// geminiOverwrites reports whether a version may write over a conversation that it
// loads in its first minute. One that cannot be read may.
func geminiOverwrites(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err != nil || major == 0 && minor < 72
}

// awaitGeminiMinute returns once a load would not write over the conversation's file.
func awaitGeminiMinute(ctx context.Context, session *client.Session, id sdk.SessionId) {
	now := time.Now().UTC()
	if !adapt.IsUUID(string(id)) || len(geminiFiles(fmt.Sprintf("%s-%.8s", now.Format("2006-01-02T15-04"), id))) == 0 {
		return
	}
	wait := now.Truncate(time.Minute).Add(time.Minute + time.Second).Sub(now)
	session.Notice(sessionv1.Notice_LEVEL_INFO,
		fmt.Sprintf("Resuming in %.0f s: Gemini CLI would erase a conversation that it loaded in the minute when it began.", wait.Seconds()))
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// removeGeminiStubs removes each empty record that follows another file of its conversation.
func removeGeminiStubs() {
	seen := map[[2]string]bool{}
	for _, path := range geminiFiles("*-????????") {
		shortID, _, _ := strings.Cut(path[strings.LastIndexByte(path, '-')+1:], ".")
		conversation := [2]string{filepath.Dir(path), shortID}
		if seen[conversation] && isEmptyRecord(path, shortID) {
			_ = os.Remove(path)
		}
		seen[conversation] = true
	}
}

// isEmptyRecord reports whether a file is that conversation's, and has only settings
// and Gemini CLI's own preamble. Whatever is in doubt makes it false.
func isEmptyRecord(path, shortID string) bool {
	const largest = 1 << 20
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return false
	}
	data, err := os.ReadFile(path)
	named := false
	for line := range bytes.Lines(data) {
		// A message is a line with an id, or one of a list that replaces the earlier ones.
		var record struct {
			geminiMessage
			ID        string
			SessionID string
			Messages  []geminiMessage
			Set       struct{ Messages []geminiMessage } `json:"$set"`
			Patch     json.RawMessage                    `json:"$patch"`
		}
		if json.Unmarshal(line, &record) != nil || record.ID != "" && record.isSpoken() || record.Patch != nil ||
			slices.ContainsFunc(append(record.Messages, record.Set.Messages...), geminiMessage.isSpoken) {
			return false
		}
		named = named || strings.HasPrefix(record.SessionID, shortID+"-")
	}
	return named && err == nil
}

type geminiMessage struct {
	Type    string
	Content []struct{ Text string }
}

func (m geminiMessage) isSpoken() bool {
	return m.Type != "user" || len(m.Content) != 1 || !strings.HasPrefix(strings.TrimSpace(m.Content[0].Text), geminiPreamble)
}

// withoutGeminisOwn takes what Gemini CLI wrote out of what it replays as a user's words.
func withoutGeminisOwn(text string) string {
	for _, mark := range []string{geminiPreamble, "<state_snapshot>", "[Function Response: "} {
		if strings.HasPrefix(strings.TrimSpace(text), mark) {
			return ""
		}
	}
	if said, _, found := strings.Cut(text, "<hook_context>"); found {
		return strings.TrimSpace(said)
	}
	return text
}

// geminiUsage is where every version of Gemini CLI gives a turn's tokens.
type geminiUsage struct {
	Meta struct {
		Quota struct {
			Count struct {
				Input  int64 `json:"input_tokens"`
				Output int64 `json:"output_tokens"`
			} `json:"token_count"`
		}
	} `json:"_meta"`
}

// usage returns a turn's tokens, given those in ACP's own field, if any. Gemini CLI
// counts cached tokens as input too.
func (g *geminiUsage) usage(standard *sdk.Usage) *sdk.Usage {
	if count := g.Meta.Quota.Count; count.Input > 0 || count.Output > 0 {
		cached := value(standard).CachedReadTokens
		return &sdk.Usage{InputTokens: count.Input - value(cached), OutputTokens: count.Output, CachedReadTokens: cached}
	}
	return standard
}

var geminiRetryText = regexp.MustCompile(`(?s)^\[Retry (\d+)/(\d+)\] (.*)\. Retrying in (\d+)s\.\.\.$`)

// geminiRetry returns the retry, if an update is Gemini CLI announcing one as a thought.
func geminiRetry(u sdk.SessionUpdate) *sessionv1.Retry {
	parts := geminiRetryText.FindStringSubmatch(value(value(u.AgentThoughtChunk).Content.Text).Text)
	if parts == nil {
		return nil
	}
	number := func(digits string) uint32 {
		n, _ := strconv.ParseUint(digits, 10, 16)
		return uint32(n)
	}
	return &sessionv1.Retry{Attempt: number(parts[1]), MaxAttempts: number(parts[2]), Error: adapt.Unquote(parts[3]), DelayMs: number(parts[4]) * 1000}
}

// geminiMode returns the new mode, if an update is Gemini CLI announcing one as a reply.
func geminiMode(u sdk.SessionUpdate) (mode string, is bool) {
	mode, is = strings.CutPrefix(value(value(u.AgentMessageChunk).Content.Text).Text, "[MODE_UPDATE] ")
	return mode, is && slices.Contains([]string{"default", "autoEdit", "yolo", "plan"}, mode)
}
