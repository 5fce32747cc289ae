package acp

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const geminiName = "gemini-cli"

// awaitSafeLoad keeps Gemini CLI from erasing a conversation. Before it loads one,
// it starts an empty record in a file named for the id and the present minute. In
// the minute when the conversation began, that is the conversation's own file.
func awaitSafeLoad(ctx context.Context, session *client.Session, id sdk.SessionId) {
	home, _ := os.UserHomeDir()
	now := time.Now().UTC()
	pattern := fmt.Sprintf(".gemini/tmp/*/chats/session-%s-%.8s.jsonl", now.Format("2006-01-02T15-04"), id)
	if files, _ := fs.Glob(os.DirFS(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home)), pattern); len(files) == 0 {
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
