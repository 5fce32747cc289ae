// Package shell is the agent behind "perch demo". It needs no model: each prompt
// is a command, which runs once somebody has allowed it.
package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"
	"uuid"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/supervisor"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	toolName = "Shell"
	// grace is short, because somebody is waiting for their interrupt to work.
	grace = time.Second
)

// New returns an agent that runs commands in dir, or if that is empty in the
// session's folder.
func New(dir string) client.Agent {
	return editable{client.Turns("shell", func(ctx context.Context, session *client.Session, input client.Input) error {
		// Text from a Windows file or form would give each line's last word a CR.
		command := strings.ReplaceAll(strings.TrimPrefix(input.GetPrompt().GetText(), "\ufeff"), "\r\n", "\n")
		id := uuid.New().String()
		session.Emit(adapt.Call(describe(id, command)))

		result := &sessionv1.ToolResult{CallId: id, IsError: true}
		decision, err := session.Ask(ctx, &sessionv1.Request{Kind: sessionv1.Request_KIND_PERMISSION, Call: describe(id, command)})
		switch decision.GetOutcome() {
		case sessionv1.Resolution_OUTCOME_ALLOWED:
			var edit struct{ Command string }
			if edited := decision.GetEditedInputJson(); edited != "" {
				if json.Unmarshal([]byte(edited), &edit) != nil || edit.Command == "" {
					result.Output = "Not run: the edited input has no command."
					break
				}
				command = edit.Command
			}
			adapt.Doing(session, adapt.Running(toolName))
			result.Output, result.IsError = run(ctx, session, cmp.Or(dir, session.Folder()), command, func(text string) {
				session.Draft(&sessionv1.Draft{ItemId: id, Kind: sessionv1.Draft_KIND_TOOL_OUTPUT, Text: text})
			})
			adapt.Doing(session, "")
		case sessionv1.Resolution_OUTCOME_DENIED:
			result.Output = strings.TrimSpace("Not run: permission was denied. " + decision.GetMessage())
		default:
			result.Output = "Not run: the request was cancelled."
		}
		session.Emit(adapt.Result(result))
		return err
	})}
}

// editable is an agent whose commands can be edited before they are allowed, or denied with a reason.
type editable struct{ client.Agent }

func (e editable) Start(ctx context.Context, session *client.Session) error {
	err := e.Agent.Start(ctx, session)
	session.Describe(func(agent *sessionv1.Agent) {
		agent.Capabilities = append(agent.Capabilities, sessionv1.Capability_CAPABILITY_EDIT_INPUT, sessionv1.Capability_CAPABILITY_DENIAL_REASON)
	})
	return err
}

func describe(id, command string) *sessionv1.ToolCall {
	var input strings.Builder
	encoder := json.NewEncoder(&input)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]string{"command": command})
	return &sessionv1.ToolCall{
		Id: id, Name: toolName, Kind: sessionv1.ToolCall_KIND_COMMAND, Subject: command, InputJson: strings.TrimSpace(input.String()),
	}
}

func run(ctx context.Context, session *client.Session, dir, command string, stream func(string)) (output string, failed bool) {
	argv := []string{"sh", "-c", "--", command}
	if runtime.GOOS == "windows" && session.SSH() == "" {
		argv = []string{"powershell", "-NoProfile", "-NonInteractive", "-Command", command}
	}
	process, err := supervisor.Start(ctx, supervisor.Command{
		Argv: argv, Dir: dir, SSH: session.SSH(), Lock: session.AgentLock(), Streams: supervisor.Merged, Grace: grace,
	})
	if err != nil {
		return err.Error(), true
	}
	kept := ends{stream: stream}
	_, _ = io.Copy(&kept, process.Output())
	output = kept.String()
	if err = process.Wait(); err == nil {
		return output, false
	}
	if output != "" && !strings.HasSuffix(output, "\n") {
		output += "\n"
	}
	if ctx.Err() != nil {
		return output + "[interrupted]", true
	}
	return fmt.Sprintf("%s[%v]", output, err), true
}
