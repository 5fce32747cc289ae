package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/perch/perch/client/agent/internal/adapt"
)

// replayQuiet ends a replay. It should be over when session/load is answered, but
// Gemini CLI 0.61 answers first.
const replayQuiet = 500 * time.Millisecond

// preset returns an agent whose own flags for naming a conversation do not work
// over ACP, so Perch takes them out and loads that conversation.
func preset(command, args []string, flags ...string) *agent {
	a := &agent{argv: command}
	for i := 0; i < len(args); i++ {
		name, id, joined := strings.Cut(args[i], "=")
		switch {
		case !slices.Contains(flags, name), !joined && i+1 == len(args):
			a.argv = append(a.argv, args[i])
		case joined:
			a.chosen = id
		default:
			i++
			a.chosen = args[i]
		}
	}
	return a
}

// resume opens the conversation that the user chose or the session had, if there
// is one. It fails only for the user's choice: the session's can start anew.
func (a *agent) resume(ctx context.Context, hello *sdk.InitializeResponse) (_ *opened, err error) {
	previous := a.session.Previous().GetConversationId()
	id := sdk.SessionId(cmp.Or(a.chosen, previous))
	request := sdk.LoadSessionRequest{SessionId: id, Cwd: a.session.Folder(), McpServers: []sdk.McpServer{}}
	var resumed opened
	switch can := hello.AgentCapabilities; {
	case id == "":
		return nil, nil
	case a.isGemini.Load() && a.chosen != "" && !adapt.IsUUID(a.chosen):
		// It would take "latest" or a number, which by the next run may be another conversation.
		err = fmt.Errorf(`--resume needs a conversation's full id, not %.40q: "gemini --list-sessions" shows them`, a.chosen)
	case a.isGemini.Load() && a.session.SSH() != "":
		err = fmt.Errorf("loading it can make Gemini CLI erase it, which Perch cannot prevent over --ssh; run perch on that machine, with -- --resume %s", id)
	case can.LoadSession:
		if a.isGemini.Load() {
			if geminiOverwrites(hello.AgentInfo.Version) {
				awaitGeminiMinute(ctx, a.session, id)
			}
			defer removeGeminiStubs()
		}
		// A host that was stopped during the wait must not load after all.
		if err = ctx.Err(); err != nil {
			return nil, err
		}
		err = a.load(ctx, request, &resumed, string(id) == previous)
	case can.SessionCapabilities.Resume != nil:
		err = a.child.Call(ctx, sdk.AgentMethodSessionResume, request, &resumed)
	default:
		err = errors.New("it has no way to")
	}
	switch {
	case err == nil:
		resumed.SessionID = id
		return &resumed, nil
	case a.chosen != "":
		return nil, err
	}
	adapt.CannotResume(a.session, err)
	return nil, nil
}

// load imports what the session lacks of the conversation that the agent replays.
func (a *agent) load(ctx context.Context, request sdk.LoadSessionRequest, loaded *opened, continued bool) error {
	past := &replay{session: a.session, continued: continued}
	a.mu.Lock()
	a.updates.past, a.updates.sources = past, newSources(a.session, request.SessionId)
	a.mu.Unlock()
	err := a.child.Call(ctx, sdk.AgentMethodSessionLoad, request, loaded)
	a.mu.Lock()
	defer a.mu.Unlock()
	for past.heard = time.Now(); err == nil && ctx.Err() == nil && time.Since(past.heard) < replayQuiet; {
		a.mu.Unlock()
		time.Sleep(replayQuiet / 10)
		a.mu.Lock()
	}
	a.updates.endTurn()
	clear(a.updates.calls)
	a.updates.past, a.loaded = nil, err == nil
	if err == nil {
		past.finish(request.SessionId)
	}
	return err
}
