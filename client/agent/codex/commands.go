package codex

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// slashCommand returns the name in a prompt that is only "/name", or "". The
// app-server has no such commands, so any that Perch lacks is text to the model.
func slashCommand(input client.Input) string {
	if name, ok := strings.CutPrefix(strings.TrimSpace(adapt.PromptText(input)), "/"); ok {
		return name
	}
	return ""
}

func (t *thread) handle(ctx context.Context, input client.Input) error {
	t.mu.Lock()
	server, id := t.server, t.id
	t.mu.Unlock()
	if server == nil {
		return errors.New("no conversation is open")
	}
	switch body := input.GetBody().(type) {
	case *sessionv1.Command_Prompt:
		if slashCommand(input) == "compact" {
			return server.Call(ctx, "thread/compact/start", object{"threadId": id}, nil)
		}
		return t.prompt(ctx, server, id, input)
	case *sessionv1.Command_Interrupt:
		return t.interrupt(ctx, server, id)
	case *sessionv1.Command_SetModel:
		return server.Call(ctx, "thread/settings/update", object{"threadId": id, "model": body.SetModel.GetModel()}, nil)
	case *sessionv1.Command_SetPermissionMode:
		mode := body.SetPermissionMode.GetMode()
		if !slices.ContainsFunc(modes(), func(e *sessionv1.Menu_Entry) bool { return e.GetId() == mode }) {
			return fmt.Errorf("there is no mode %.40q: choose readOnly or workspaceWrite", mode)
		}
		return server.Call(ctx, "thread/settings/update", object{"threadId": id, "sandboxPolicy": object{"type": mode}}, nil)
	}
	return adapt.ErrUnsupported
}

func (t *thread) prompt(ctx context.Context, server *rpc.Peer, id string, input client.Input) error {
	literal := strings.NewReplacer()
	if input.Guest {
		t.mu.Lock()
		cwd := t.cwd
		t.mu.Unlock()
		literal = mentionBreaker(ctx, server, cwd)
	}
	parts := []object{{"type": "text", "text": literal.Replace(adapt.PromptText(input))}}
	for _, file := range input.GetPrompt().GetAttachments() {
		if adapt.IsImage(file) {
			parts = append(parts, object{"type": "image", "url": "data:" + file.GetMediaType() + ";base64," + base64.StdEncoding.EncodeToString(file.GetData())})
			continue
		}
		text, err := adapt.AttachedText(file)
		if err != nil {
			return err
		}
		parts = append(parts, object{"type": "text", "text": literal.Replace(text)})
	}
	t.mu.Lock()
	if t.turn == "" {
		t.started = make(chan struct{})
	}
	t.mu.Unlock()
	err := server.Call(ctx, "turn/start", object{"threadId": id, "clientUserMessageId": input.GetId(), "input": parts}, nil)
	if errors.Is(err, rpc.ErrSilent) {
		// Codex has the prompt and may yet run it, so it is not refused.
		return nil
	}
	return err
}

// mentionBreaker keeps text from invoking a skill or a plugin, which Codex does for
// "$name" and for links such as "[$name](path)" anywhere in a prompt. It puts an
// invisible character after the sign, and leaves a shell's "$HOME" alone.
func mentionBreaker(ctx context.Context, server *rpc.Peer, cwd string) *strings.Replacer {
	const wordJoiner = "\u2060"
	pairs := []string{"[$", "[$" + wordJoiner, "[@", "[@" + wordJoiner}
	type folder struct{ Skills []struct{ Name string } }
	err := rpc.Pages(ctx, server, "skills/list", object{"cwds": []string{cwd}}, func(f folder) bool {
		for _, skill := range f.Skills {
			pairs = append(pairs, "$"+skill.Name, "$"+wordJoiner+skill.Name)
		}
		return true
	})
	if err != nil {
		pairs = append(pairs, "$", "$"+wordJoiner)
	}
	return strings.NewReplacer(pairs...)
}

func (t *thread) interrupt(ctx context.Context, server *rpc.Peer, id string) error {
	// Codex accepts a prompt a moment before it names the turn.
	t.mu.Lock()
	started := t.started
	t.mu.Unlock()
	if started != nil {
		select {
		case <-started:
		case <-ctx.Done():
		}
	}
	t.mu.Lock()
	turn := t.turn
	var running []string
	for itemID, open := range t.items {
		if open.turn == turn {
			running = append(running, itemID)
		}
	}
	t.mu.Unlock()
	if turn == "" {
		return nil
	}
	if err := server.Call(ctx, "turn/interrupt", object{"threadId": id, "turnId": turn}, nil); err != nil {
		return err
	}
	// Codex lets the turn's commands run on, where no viewer could stop them.
	_ = rpc.Pages(ctx, server, "thread/backgroundTerminals/list", object{"threadId": id}, func(terminal struct{ ItemID, ProcessID string }) bool {
		if slices.Contains(running, terminal.ItemID) {
			_ = server.Go("thread/backgroundTerminals/terminate", object{"threadId": id, "processId": terminal.ProcessID}, func(json.RawMessage, error) {})
		}
		return true
	})
	return nil
}
