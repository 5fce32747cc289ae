package codex

import (
	"context"
	"encoding/json"
	"strings"
	"time"
	"uuid"

	"github.com/coder/websocket"

	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
)

// An aside is a message to the UI that the server never sees, so it is neither
// stored nor sent to the model.

const (
	audienceTick = time.Second
	// crowdTick keeps a gathering audience from filling the screen.
	crowdTick = 30 * time.Second
)

// isLinkCommand reports whether the UI asks to run "!perch". It has no way to add
// a slash command.
func isLinkCommand(m *rpc.Message) bool {
	if m.Method != "thread/shellCommand" {
		return false
	}
	var params struct{ Command string }
	adapt.Decode(m.Params, &params)
	return strings.TrimSpace(params.Command) == "perch"
}

// pretendToRun answers a shell command. Outside a turn, the UI holds back all
// input until the command's own turn has ended.
func (p *proxy) pretendToRun(ctx context.Context, command *rpc.Message) {
	p.sendUI(ctx, object{"id": command.ID, "result": object{}})
	thread, running := p.thread.current()
	if running != "" {
		return
	}
	id := uuid.New().String()
	report := func(method, status string) {
		p.sendUI(ctx, object{"method": method, "params": object{"threadId": thread, "turn": object{"id": id, "items": []any{}, "status": status}}})
	}
	report("turn/started", "inProgress")
	report("turn/completed", "completed")
}

func (p *proxy) sendUI(ctx context.Context, message object) {
	text, _ := json.Marshal(message)
	_ = p.toUI.Write(ctx, websocket.MessageText, text)
}

func (p *proxy) aside(ctx context.Context, markdown string) {
	id, _ := p.thread.current()
	p.sendUI(ctx, object{"method": "item/completed", "params": object{
		"threadId": id, "turnId": "perch", "completedAtMs": time.Now().UnixMilli(),
		"item": object{"type": "agentMessage", "id": uuid.New().String(), "text": markdown},
	}})
}

func (p *proxy) showLink(ctx context.Context) {
	if p.link == nil {
		return
	}
	text, err := p.link(ctx)
	if err != nil {
		text = "Perch has no link for this session: " + err.Error()
	}
	p.aside(ctx, asMarkdown(text))
}

// showAudience says who is watching whenever that has changed.
func (p *proxy) showAudience(ctx context.Context) {
	ticker := time.NewTicker(audienceTick)
	defer ticker.Stop()
	var shownAt time.Time
	for shown := ""; ; {
		audience := adapt.Audience(p.thread.session)
		crowdChanged := strings.HasSuffix(shown, ")") && strings.HasSuffix(audience, ")")
		// In a turn, the UI would take an aside for the end of the reply that is streaming.
		if _, turn := p.thread.current(); turn == "" && audience != shown && (!crowdChanged || time.Since(shownAt) > crowdTick) {
			shown, shownAt = audience, time.Now()
			p.aside(ctx, "Perch: `"+strings.ReplaceAll(audience, "`", "'")+"`. Type `!perch` for the link.")
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// asMarkdown keeps an address, and the QR code below it, exactly as they are.
func asMarkdown(text string) string {
	before, rest, _ := strings.Cut(text, "\nhttp")
	address, after, found := strings.Cut(rest, "\n")
	if !found {
		return text
	}
	return before + "\n\n`http" + address + "`\n\n```\n" + after + "\n```"
}
