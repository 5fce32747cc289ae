// Package codex adapts Codex through its app-server: headless, or beside its own
// terminal UI.
package codex

import (
	"context"
	"encoding/json"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const program = "codex"

// object is JSON on its way to Codex.
type object = map[string]any

// Headless returns Codex, found on PATH, with args given to its app-server. In a
// continued session it resumes its thread.
func Headless(args []string) client.Agent { return &headless{args: args} }

type headless struct {
	args   []string
	child  *rpc.Child
	thread *thread
}

func (h *headless) Start(ctx context.Context, session *client.Session) (err error) {
	h.thread = newThread(session, &sessionv1.Menu_Entry{Id: "clear", Label: "clear", Description: "Start a new conversation"})
	if h.child, err = rpc.Spawn(ctx, session, append([]string{program, "app-server"}, h.args...)); err != nil {
		return err
	}
	h.child.Run(ctx, &h.thread.skipped, h.receive, h.handshake)
	if session.Previous().GetConversationId() != "" {
		h.child.AwaitHistory(ctx)
	}
	return nil
}

func (h *headless) handshake(ctx context.Context) error {
	hello := object{"clientInfo": object{"name": "perch", "version": "1"}, "capabilities": object{"experimentalApi": true}}
	if err := h.child.Call(ctx, "initialize", hello, nil); err != nil {
		return err
	}
	if err := h.child.Notify("initialized", object{}); err != nil {
		return err
	}
	session := h.thread.session
	h.thread.offerMenu(ctx, h.child.Peer)
	if id := session.Previous().GetConversationId(); id != "" {
		err := h.open(ctx, methodResume, object{"threadId": id, "excludeTurns": true})
		if err == nil {
			return nil
		}
		adapt.CannotResume(session, err)
	}
	return h.open(ctx, methodStart, object{})
}

func (h *headless) open(ctx context.Context, method string, params object) error {
	params["cwd"] = h.thread.session.Folder()
	var result json.RawMessage
	if err := h.child.Call(ctx, method, params, &result); err != nil {
		return err
	}
	h.thread.adopt(h.child.Peer, method, result)(ctx)
	return nil
}

func (h *headless) receive(m *rpc.Message) {
	if !h.thread.receive(h.child.Peer, m) {
		adapt.Refused(h.thread.session, m.Method)
		h.child.Refuse(m)
	}
}

func (h *headless) Handle(ctx context.Context, input client.Input) error {
	if err := h.child.Ready(ctx); err != nil {
		return err
	}
	ctx, cancel := rpc.Patiently(ctx)
	defer cancel()
	if name := slashCommand(input); name != "clear" && name != "new" {
		return h.thread.handle(ctx, input)
	}
	err := h.open(ctx, methodStart, object{})
	if err == nil {
		h.thread.session.EndTurn(sessionv1.TurnEnd_REASON_DONE, "")
	}
	return err
}

func (h *headless) Wait() error {
	err := h.child.Wait()
	h.thread.skipped.Report(h.thread.session)
	return err
}
