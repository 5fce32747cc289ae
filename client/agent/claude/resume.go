package claude

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/supervisor"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// resumeArgs returns what makes Claude Code take up a continued session's
// conversation, unless the user's own arguments choose one.
func resumeArgs(ctx context.Context, session *client.Session, args []string) []string {
	previous := session.Previous()
	id := previous.GetConversationId()
	if id == "" || hasFlag(args, conversationFlags()...) {
		return nil
	}
	if !hasTranscript(ctx, session, id) {
		if previous.GetUsage() != nil {
			adapt.CannotResume(session, errors.New("its transcript is gone"))
		}
		return nil
	}
	session.Describe(func(agent *sessionv1.Agent) { agent.ConversationId, agent.Usage = id, previous.GetUsage() })
	return []string{"--resume=" + id}
}

func conversationFlags() []string {
	return []string{"--resume", "-r", "--continue", "-c", "--session-id", "--from-pr"}
}

// chosenConversation returns the id of the conversation that args name, or "".
func chosenConversation(args []string) string {
	for i, arg := range args {
		name, id, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			id = args[i+1]
		}
		if slices.Contains(conversationFlags(), name) && adapt.IsUUID(id) {
			return id
		}
	}
	return ""
}

func hasFlag(args []string, names ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(names, name)
	})
}

// hasTranscript looks on the machine that the agent runs on.
func hasTranscript(ctx context.Context, session *client.Session, conversation string) bool {
	if session.SSH() == "" {
		return findTranscript(conversation) != ""
	}
	const look, absent = `for f in "${CLAUDE_CONFIG_DIR:-$HOME/.claude}"/projects/*/"$1".jsonl; do [ -f "$f" ] && exit; done; exit 3`, 3
	process, err := supervisor.Start(ctx, supervisor.Command{Argv: []string{"sh", "-c", look, "sh", conversation}, Dir: session.Folder(), SSH: session.SSH()})
	if err == nil {
		_, _ = io.Copy(io.Discard, process.Output())
		err = process.Wait()
	}
	// A failure to ask must not cost the session its conversation.
	exit, failed := errors.AsType[*supervisor.ExitError](err)
	return !failed || exit.Code != absent
}

// findTranscript returns the path of a conversation's transcript, or "". It looks
// in every project, since how a folder's name is encoded is Claude Code's affair.
func findTranscript(conversation string) string {
	root := projectsFolder()
	projects, _ := os.ReadDir(root)
	for _, project := range projects {
		path := filepath.Join(root, project.Name(), filepath.Base(conversation)+".jsonl")
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// projectsFolder holds a folder of transcripts for each project.
func projectsFolder() string {
	home, _ := os.UserHomeDir()
	folder, _ := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "projects"))
	return folder
}
