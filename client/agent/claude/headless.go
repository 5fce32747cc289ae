// Package claude adapts Claude Code: headless, through the stream-json protocol
// that other programs speak too, or beside its own terminal UI.
package claude

import (
	"context"
	"encoding/base64"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/supervisor"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	program    = "claude"
	agentName  = "Claude Code"
	pluginName = "perch"
	// nestedMark makes Claude Code think that another one started it.
	nestedMark = "CLAUDECODE"
	// statusPatience allows for a slow start.
	statusPatience = time.Minute
)

// Headless returns Claude Code, found on PATH and run with args and no terminal
// UI. In a continued session it resumes its conversation.
func Headless(args []string) client.Agent {
	return &headless{name: agentName, argv: func(ctx context.Context, session *client.Session) []string {
		return slices.Concat([]string{
			program, "-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
			"--permission-prompt-tool", "stdio", "--include-partial-messages", "--replay-user-messages",
		}, resumeArgs(ctx, session, args), args)
	}}
}

// StreamJSON returns any program that speaks the stream-json protocol, run as
// given. It need do no more than read user records and write assistant ones.
func StreamJSON(argv []string) client.Agent {
	h := &headless{argv: func(context.Context, *client.Session) []string { return argv }}
	if len(argv) > 0 {
		h.name = filepath.Base(argv[0])
	}
	return h
}

// The states of a turn.
const (
	idle int32 = iota
	working
	interrupted
)

type headless struct {
	name string
	argv func(context.Context, *client.Session) []string

	session *client.Session
	process *supervisor.Process
	control *control
	reading sync.WaitGroup
	// resumed is when a conversation was resumed, until its history is imported.
	resumed time.Time

	// Handle writes these, and the stream's reader reads them.
	turn       atomic.Int32
	lastPrompt atomic.Value
}

func (h *headless) Start(ctx context.Context, session *client.Session) (err error) {
	h.session = session
	session.Describe(func(agent *sessionv1.Agent) {
		agent.Name = h.name
		agent.Capabilities = []sessionv1.Capability{
			sessionv1.Capability_CAPABILITY_PROMPT, sessionv1.Capability_CAPABILITY_STEER,
			sessionv1.Capability_CAPABILITY_INTERRUPT, sessionv1.Capability_CAPABILITY_ATTACHMENTS,
			sessionv1.Capability_CAPABILITY_SET_MODEL, sessionv1.Capability_CAPABILITY_SET_PERMISSION_MODE,
			sessionv1.Capability_CAPABILITY_SET_MAX_THINKING_TOKENS, sessionv1.Capability_CAPABILITY_EDIT_INPUT,
			sessionv1.Capability_CAPABILITY_DENIAL_REASON,
		}
	})
	argv := h.argv(ctx, session)
	if h.name == agentName && hasFlag(argv, conversationFlags()...) {
		h.resumed = time.Now()
		h.importHistory(chosenConversation(argv))
	}
	h.process, err = supervisor.Start(ctx, supervisor.Command{
		Argv: argv, Dir: session.Folder(), SSH: session.SSH(), Lock: session.AgentLock(), Env: []string{nestedMark},
	})
	if err != nil {
		return err
	}
	h.control = newControl(session, h.process)
	h.control.initialize()
	unnamed := !h.resumed.IsZero() && session.SSH() == ""
	h.reading.Go(newStream(h).read)
	if unnamed {
		h.askConversation()
	}
	return nil
}

// askConversation finds out what "--continue" has resumed. Claude Code would say so
// only after the first prompt, and the history must come before that.
func (h *headless) askConversation() {
	answered := make(chan struct{})
	_ = h.control.send(object{"subtype": "get_status"}, func(response *controlResponse) {
		defer close(answered)
		var status struct {
			Sections []struct {
				Rows []struct{ Label, Value string }
			}
		}
		adapt.Decode(response.Response, &status)
		for _, section := range status.Sections {
			for _, row := range section.Rows {
				if row.Label == "Session ID" && findTranscript(row.Value) != "" {
					h.importHistory(row.Value)
				}
			}
		}
	})
	select {
	case <-answered:
	case <-h.process.Done():
	case <-time.After(statusPatience):
	}
}

// importHistory imports a resumed conversation as soon as its id is known.
func (h *headless) importHistory(conversation string) {
	if conversation != "" && !h.resumed.IsZero() {
		scanHistory(h.session, findTranscript(conversation), h.resumed).importInto(h.session)
		h.resumed = time.Time{}
	}
}

func (h *headless) Handle(ctx context.Context, input client.Input) error {
	if err := h.send(ctx, input); err != nil {
		return err
	}
	return h.process.Flush()
}

func (h *headless) send(ctx context.Context, input client.Input) error {
	switch body := input.GetBody().(type) {
	case *sessionv1.Command_Prompt:
		return h.prompt(input)
	case *sessionv1.Command_Interrupt:
		h.turn.CompareAndSwap(working, interrupted)
		return h.control.send(object{"subtype": "interrupt"}, nil)
	case *sessionv1.Command_SetModel:
		model := body.SetModel.GetModel()
		return h.control.set(ctx, object{"subtype": "set_model", "model": model},
			func(agent *sessionv1.Agent) { agent.Model = model })
	case *sessionv1.Command_SetPermissionMode:
		mode := body.SetPermissionMode.GetMode()
		return h.control.set(ctx, object{"subtype": "set_permission_mode", "mode": mode},
			func(agent *sessionv1.Agent) { agent.PermissionMode = mode })
	case *sessionv1.Command_SetMaxThinkingTokens:
		tokens := body.SetMaxThinkingTokens.Tokens
		return h.control.set(ctx, object{"subtype": "set_max_thinking_tokens", "max_thinking_tokens": tokens},
			func(agent *sessionv1.Agent) { agent.MaxThinkingTokens = tokens })
	}
	return adapt.ErrUnsupported
}

func (h *headless) startTurn() {
	h.turn.CompareAndSwap(idle, working)
	h.session.StartTurn()
}

func (h *headless) prompt(input client.Input) error {
	text := adapt.PromptText(input)
	content, err := promptContent(text, input.GetPrompt().GetAttachments())
	if err != nil {
		return err
	}
	line := object{"type": "user", "uuid": input.GetId(), "message": object{"role": "user", "content": content}, "parent_tool_use_id": nil}
	if input.Guest {
		// Otherwise "@path" would hand the model any file, with no request.
		line["client_composed"] = true
	}
	h.lastPrompt.Store(text)
	h.startTurn()
	return h.process.Send(line)
}

func promptContent(text string, files []*sessionv1.Attachment) (any, error) {
	if len(files) == 0 {
		return text, nil
	}
	var blocks []object
	for _, file := range files {
		encoded := source{Type: "base64", MediaType: file.GetMediaType(), Data: base64.StdEncoding.EncodeToString(file.GetData())}
		switch {
		case adapt.IsImage(file):
			blocks = append(blocks, object{"type": "image", "source": encoded})
		case file.GetMediaType() == "application/pdf":
			blocks = append(blocks, object{"type": "document", "source": encoded})
		default:
			attached, err := adapt.AttachedText(file)
			if err != nil {
				return nil, err
			}
			blocks = append(blocks, object{"type": "text", "text": attached})
		}
	}
	if text != "" {
		blocks = append(blocks, object{"type": "text", "text": text})
	}
	return blocks, nil
}

func (h *headless) Wait() error {
	h.reading.Wait()
	return h.process.Wait()
}
