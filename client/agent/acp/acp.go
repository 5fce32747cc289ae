// Package acp adapts any agent that speaks the Agent Client Protocol, version 1.
//
// It uses the ACP SDK's messages but not its connection, which closes when 1,024
// notifications are waiting or a line passes 10 MiB.
package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// New returns an agent that is run as given. In a continued session it resumes
// its conversation, if it can.
func New(argv []string) client.Agent { return &agent{argv: argv} }

// Gemini returns Gemini CLI, found on PATH and run with args, in which
// "--resume ID" adopts a conversation.
func Gemini(args []string) client.Agent {
	return preset([]string{"gemini", "--acp"}, args, "--resume", "-r")
}

// OpenCode returns opencode, found on PATH and run with args, in which
// "--session ID" adopts a conversation.
func OpenCode(args []string) client.Agent {
	return preset([]string{"opencode", "acp"}, args, "--session", "-s")
}

type agent struct {
	argv []string
	// chosen is the conversation that the user named, if any.
	chosen  string
	session *client.Session
	child   *rpc.Child
	skipped adapt.Skipped

	// The handshake sets these.
	id          sdk.SessionId
	takesImages bool
	isGemini    atomic.Bool

	mu       sync.Mutex
	settings settings
	updates  updates
	// loaded is set from the end of a replay to the next prompt. What the agent says
	// meanwhile can only be more of the past.
	loaded    bool
	cancelled bool
}

func (a *agent) Start(ctx context.Context, session *client.Session) (err error) {
	a.session = session
	a.updates = updates{session: session, mu: &a.mu, calls: map[sdk.ToolCallId]*call{}, sources: newSources(session, "")}
	// A host that was killed during a load has left a stub, on which Gemini CLI acts
	// before it has said its name.
	if session.SSH() == "" && slices.ContainsFunc(a.argv, namesGemini) {
		removeGeminiStubs()
	}
	if a.child, err = rpc.Spawn(ctx, session, a.argv); err != nil {
		return err
	}
	session.Describe(func(agent *sessionv1.Agent) {
		agent.Name = filepath.Base(a.argv[0])
		agent.Limitations = []string{"ACP cannot pass on an edited command, a reason for a denial or a thinking limit."}
	})
	a.settings.publish(session)
	a.child.Run(ctx, &a.skipped, a.receive, a.handshake)
	if a.chosen != "" || session.Previous().GetConversationId() != "" {
		a.child.AwaitHistory(ctx)
	}
	return nil
}

func (a *agent) handshake(ctx context.Context) error {
	var hello sdk.InitializeResponse
	request := sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "perch", Version: "1"}}
	if err := a.child.Call(ctx, sdk.AgentMethodInitialize, request, &hello); err != nil {
		return err
	}
	if version := hello.ProtocolVersion; version > sdk.ProtocolVersionNumber {
		return fmt.Errorf("it speaks only version %d of ACP, and Perch speaks version %d", version, sdk.ProtocolVersionNumber)
	}
	a.isGemini.Store(value(hello.AgentInfo).Name == geminiName)
	a.takesImages = hello.AgentCapabilities.PromptCapabilities.Image

	open, err := a.resume(ctx, &hello)
	if err == nil && open == nil {
		open = &opened{}
		err = a.child.Call(ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: a.session.Folder(), McpServers: []sdk.McpServer{}}, open)
		a.mu.Lock()
		a.updates.sources = newSources(a.session, open.SessionID)
		a.mu.Unlock()
	}
	if err != nil {
		return err
	}
	a.id = open.SessionID
	a.session.Describe(func(agent *sessionv1.Agent) {
		agent.ConversationId = string(a.id)
		if info := hello.AgentInfo; info != nil {
			agent.Name, agent.Version = cmp.Or(value(info.Title), info.Name, agent.GetName()), info.Version
		}
	})
	a.changeSettings(func(s *settings) { s.open(*open) })
	return nil
}

func (a *agent) Handle(ctx context.Context, input client.Input) error {
	if err := a.child.Ready(ctx); err != nil {
		return err
	}
	switch body := input.GetBody().(type) {
	case *sessionv1.Command_Prompt:
		return a.flushed(a.prompt(input))
	case *sessionv1.Command_Interrupt:
		a.mu.Lock()
		a.cancelled = a.updates.inTurn
		a.mu.Unlock()
		return a.flushed(a.child.Notify(sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: a.id}))
	case *sessionv1.Command_SetModel:
		return a.choose(ctx, &a.settings.model, body.SetModel.GetModel())
	case *sessionv1.Command_SetPermissionMode:
		return a.choose(ctx, &a.settings.mode, body.SetPermissionMode.GetMode())
	}
	return adapt.ErrUnsupported
}

// flushed waits for a message that was sent without error to leave the host.
func (a *agent) flushed(err error) error {
	if err != nil {
		return err
	}
	return a.child.Flush()
}

func (a *agent) prompt(input client.Input) error {
	blocks := []sdk.ContentBlock{sdk.TextBlock(adapt.PromptText(input))}
	for _, file := range input.GetPrompt().GetAttachments() {
		if adapt.IsImage(file) {
			if !a.takesImages {
				return fmt.Errorf("this agent takes no images: send the prompt without %q", file.GetName())
			}
			blocks = append(blocks, sdk.ImageBlock(base64.StdEncoding.EncodeToString(file.GetData()), file.GetMediaType()))
			continue
		}
		text, err := adapt.AttachedText(file)
		if err != nil {
			return err
		}
		blocks = append(blocks, sdk.TextBlock(text))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.child.Go(sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: a.id, Prompt: blocks}, a.turnEnded); err != nil {
		return err
	}
	a.loaded, a.cancelled = false, false
	a.updates.beginTurn()
	return nil
}

func (a *agent) turnEnded(result json.RawMessage, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.updates.endTurn()
	var response sdk.PromptResponse
	adapt.Decode(result, &response)
	var gemini geminiUsage
	adapt.Decode(result, &gemini)
	if used := gemini.usage(response.Usage); used != nil {
		adapt.Account(a.session, func(usage *sessionv1.Usage) {
			usage.InputTokens += count(used.InputTokens)
			usage.OutputTokens += count(used.OutputTokens)
			usage.CacheReadTokens += count(value(used.CachedReadTokens))
			usage.CacheWriteTokens += count(value(used.CachedWriteTokens))
		})
	}
	switch reason := response.StopReason; {
	case errors.Is(err, rpc.ErrClosed):
		// The end of the session says why.
	case a.cancelled, reason == sdk.StopReasonCancelled:
		a.session.EndTurn(sessionv1.TurnEnd_REASON_INTERRUPTED, "")
	case err != nil:
		a.session.EndTurn(sessionv1.TurnEnd_REASON_ERROR, err.Error())
	case reason == sdk.StopReasonMaxTokens, reason == sdk.StopReasonMaxTurnRequests:
		a.session.EndTurn(sessionv1.TurnEnd_REASON_CUT_OFF, "")
	case reason == sdk.StopReasonRefusal:
		a.session.EndTurn(sessionv1.TurnEnd_REASON_ERROR, "The model refused to go on.")
	default:
		a.session.EndTurn(sessionv1.TurnEnd_REASON_DONE, "")
	}
}

func (a *agent) receive(m *rpc.Message) {
	switch {
	case m.Method == sdk.ClientMethodSessionUpdate:
		a.update(m.Params)
	case m.Method == sdk.ClientMethodSessionRequestPermission:
		a.requestPermission(m)
	case m.IsRequest():
		adapt.Refused(a.session, m.Method)
		a.child.Refuse(m)
	case m.Error != nil:
		a.session.Notice(sessionv1.Notice_LEVEL_ERROR, m.Error.Error())
	default:
		a.skipped.Add(m.Method)
	}
}

func (a *agent) update(params json.RawMessage) {
	var notification struct{ Update sdk.SessionUpdate }
	adapt.Decode(params, &notification)
	u := notification.Update
	retry := geminiRetry(u)
	switch mode, isMode := geminiMode(u); {
	case isMode && a.isGemini.Load():
		a.changeSettings(func(s *settings) { s.mode.current = mode })
	case retry != nil && a.isGemini.Load():
		a.mu.Lock()
		defer a.mu.Unlock()
		a.updates.finishText()
		a.updates.emit(adapt.Retry(retry))
	case u.AvailableCommandsUpdate != nil:
		a.changeSettings(func(s *settings) { s.commands = u.AvailableCommandsUpdate.AvailableCommands })
	case u.CurrentModeUpdate != nil:
		a.changeSettings(func(s *settings) { s.mode.current = string(u.CurrentModeUpdate.CurrentModeId) })
	case u.ConfigOptionUpdate != nil:
		a.changeSettings(func(s *settings) { s.configure(u.ConfigOptionUpdate.ConfigOptions) })
	default:
		a.mu.Lock()
		defer a.mu.Unlock()
		if !a.loaded && !a.updates.apply(u, params) {
			a.unknownUpdate(params)
		}
	}
}

func (a *agent) unknownUpdate(params json.RawMessage) {
	var notification struct {
		Update struct {
			SessionUpdate string
			Error         adapt.Problem
		}
	}
	adapt.Decode(params, &notification)
	a.skipped.Add(notification.Update.SessionUpdate)
	if problem := notification.Update.Error; problem != "" {
		a.session.Notice(sessionv1.Notice_LEVEL_ERROR, string(problem))
	}
}

func (a *agent) Wait() error {
	err := a.child.Wait()
	if a.isGemini.Load() && a.session.SSH() == "" {
		// A load that the host stopped waiting for may have gone on.
		removeGeminiStubs()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.updates.endTurn()
	a.skipped.Report(a.session)
	return err
}

func value[T any](pointer *T) (zero T) {
	if pointer == nil {
		return zero
	}
	return *pointer
}

func count(n int64) uint64 { return uint64(max(n, 0)) }
