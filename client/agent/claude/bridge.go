package claude

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/supervisor"
	"github.com/perch/perch/internal/limits"
)

const (
	// pollLength stays under the 30 seconds after which a module's fetch is aborted.
	pollLength = 20 * time.Second
	footerTick = 250 * time.Millisecond
)

// An order is something for the module to do.
type order struct {
	// ID, if set, asks for a report when it is done.
	ID     string  `json:"id,omitempty"`
	Type   string  `json:"type"`
	Text   string  `json:"text"`
	Args   string  `json:"args"`
	Footer *footer `json:"footer,omitempty"`
}

// A footer is what Perch shows under the prompt box.
type footer struct {
	Label   string `json:"label"`
	Waiting string `json:"waiting"`
}

// A report is something that the module has seen or done.
type report struct {
	Type, ID, Text, Error  string
	Version, Model, Reason string
	Tool                   string
	Input                  json.RawMessage
	Block                  int
	At                     int64
	Busy                   bool
	Usage                  tokens
	Cost                   float64
	Context, Window        uint64
}

// A hook is the payload of a settings hook.
type hook struct {
	Event     string          `json:"hook_event_name"`
	ToolInput json.RawMessage `json:"tool_input"`
	opening
	permission
}

// A bridge serves the plugin on a private socket. It takes reports and never a
// prompt or an answer, since the agent's own tools could reach it.
//
// The module runs inside Claude Code, so its process id proves it. A hook is a
// child of Claude Code, but so is a command that replaces its shell. The mirror
// therefore acts on a hook only where the module or the transcript bears it out.
type bridge struct {
	mirror *mirror
	orders <-chan order
	footer func() footer
	link   func(context.Context) (string, error)
	agent  *supervisor.Process
}

func (b *bridge) server(ctx context.Context) *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /hook", adapt.OnlyFor(b.agent.IsParentOf, b.serveHook))
	mux.HandleFunc("POST /reports", adapt.OnlyFor(b.agent.Is, b.serveReports))
	mux.HandleFunc("POST /orders", adapt.OnlyFor(b.agent.Is, b.serveOrders))
	mux.HandleFunc("POST /link", adapt.OnlyFor(b.agent.Is, b.serveLink))
	return adapt.SocketServer(ctx, http.MaxBytesHandler(mux, limits.AgentLine))
}

func readBody(r *http.Request, value any) {
	body, _ := io.ReadAll(r.Body)
	adapt.Decode(body, value)
}

func (b *bridge) serveReports(_ http.ResponseWriter, r *http.Request) {
	var reports []report
	readBody(r, &reports)
	b.mirror.do(r.Context(), func() {
		for _, item := range reports {
			b.mirror.reported(item)
		}
	})
}

func (b *bridge) serveOrders(w http.ResponseWriter, r *http.Request) {
	var shown footer
	readBody(r, &shown)
	_ = json.NewEncoder(w).Encode(b.nextOrder(r.Context(), shown))
}

func (b *bridge) nextOrder(ctx context.Context, shown footer) order {
	ctx, cancel := context.WithTimeout(ctx, pollLength)
	defer cancel()
	for {
		if current := b.footer(); current != shown {
			return order{Type: "footer", Footer: &current}
		}
		select {
		case next := <-b.orders:
			return next
		case <-ctx.Done():
			return order{}
		case <-time.After(footerTick):
		}
	}
}

func (b *bridge) serveLink(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	text, err := "", errors.New("this host offers none")
	if b.link != nil {
		text, err = b.link(ctx)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_ = json.NewEncoder(w).Encode(append(strings.Split(strings.TrimSpace(text), "\n"), "/perch hides this."))
}

func (b *bridge) serveHook(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	var h hook
	readBody(r, &h)
	switch h.Event {
	case "SessionStart":
		h.at = arrived
		// Claude Code waits for this hook, and must not wait for a long history.
		select {
		case b.mirror.tasks <- func() { b.mirror.announced(h.opening) }:
		case <-r.Context().Done():
		}
	case "PermissionRequest":
		h.Input = h.ToolInput
		if decision := b.mirror.ask(r.Context(), &h.permission, arrived); decision != nil {
			_ = json.NewEncoder(w).Encode(object{"hookSpecificOutput": object{"hookEventName": h.Event, "decision": decision}})
		}
	}
}
