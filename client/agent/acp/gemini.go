package acp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/google/uuid"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/supervisor"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const geminiName = "gemini-cli"

// guardGeminiLoad keeps Gemini CLI from erasing a conversation. To load one, it
// first starts an empty record in a file named for the id and the present minute.
// In the minute when the conversation began, that is the conversation's own file.
// Later it is a second file, which its next start takes for a broken session and
// deletes, along with every other of that id. So this waits for a new minute, and
// loaded removes the second file.
func guardGeminiLoad(ctx context.Context, session *client.Session, id sdk.SessionId) (loaded func()) {
	if session.SSH() != "" || uuid.Validate(string(id)) != nil {
		return func() {}
	}
	home, _ := os.UserHomeDir()
	home = cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home)
	files := func(minute string) []string {
		found, _ := fs.Glob(os.DirFS(home), fmt.Sprintf(".gemini/tmp/*/chats/session-%s-%.8s.jsonl", minute, id))
		return found
	}
	if now := time.Now().UTC(); len(files(now.Format("2006-01-02T15-04"))) > 0 {
		wait := now.Truncate(time.Minute).Add(time.Minute + time.Second).Sub(now)
		session.Notice(sessionv1.Notice_LEVEL_INFO,
			fmt.Sprintf("Resuming in %.0f s: Gemini CLI would erase a conversation that it loaded in the minute when it began.", wait.Seconds()))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	before := files("*")
	return func() {
		for _, file := range files("*") {
			if path := filepath.Join(home, file); !slices.Contains(before, file) && isEmptyRecord(path) {
				_ = os.Remove(path)
			}
		}
	}
}

// isEmptyRecord reports whether a file has only settings. A message is a line with an id.
func isEmptyRecord(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	empty := true
	err = supervisor.Records(file, func(line []byte) {
		var record struct{ ID string }
		empty = empty && adapt.Decode(line, &record) && record.ID == ""
	}, io.Discard, func(string) { empty = false })
	return empty && err == nil
}

// isGeminisOwn reports whether Gemini CLI wrote what it replays as a user's words.
func isGeminisOwn(text string) bool {
	return slices.ContainsFunc([]string{"<session_context>", "<state_snapshot>", "[Function Response: "}, func(mark string) bool {
		return strings.HasPrefix(strings.TrimSpace(text), mark)
	})
}

// geminiUsage is where Gemini CLI gives a turn's tokens.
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

func (g *geminiUsage) usage() *sdk.Usage {
	if count := g.Meta.Quota.Count; count.Input > 0 || count.Output > 0 {
		return &sdk.Usage{InputTokens: count.Input, OutputTokens: count.Output}
	}
	return nil
}

// geminiMode returns the new mode, if an update is Gemini CLI announcing one as a reply.
func geminiMode(u sdk.SessionUpdate) (mode string, is bool) {
	mode, is = strings.CutPrefix(value(value(u.AgentMessageChunk).Content.Text).Text, "[MODE_UPDATE] ")
	return mode, is && slices.Contains([]string{"default", "autoEdit", "yolo", "plan"}, mode)
}
