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
	Block                  int
	At                     int64
	Busy                   bool
	Usage                  tokens
	Cost                   float64
	Context, Window        uint64
}

// A hook is the payload of a settings hook.
type hook struct {
	Event        string `json:"hook_event_name"`
	Conversation string `json:"session_id"`
	Transcript   string `json:"transcript_path"`
	Source       string
	ToolInput    json.RawMessage `json:"tool_input"`
	permission
}

// A bridge serves the plugin on a private socket. It takes reports and never a
// prompt or an answer, since the agent's own tools could reach it.
type bridge struct {
	mirror *mirror
	orders <-chan order
	footer func() footer
	link   func(context.Context) (string, error)
	// module alone gets the prompts and the link.
	module adapt.FirstCaller
}

func (b *bridge) server(ctx context.Context) *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /hook", b.serveHook)
	mux.HandleFunc("POST /reports", b.module.Only(b.serveReports))
	mux.HandleFunc("POST /orders", b.module.Only(b.serveOrders))
	mux.HandleFunc("POST /link", b.module.Only(b.serveLink))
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
		// Claude Code waits for this hook, and must not wait for a long history.
		select {
		case b.mirror.tasks <- func() { b.mirror.follow(h.Conversation, h.Transcript, h.Source) }:
		case <-r.Context().Done():
		}
	case "PermissionRequest":
		h.Input = h.ToolInput
		if decision := b.mirror.ask(r.Context(), &h.permission, arrived); decision != nil {
			_ = json.NewEncoder(w).Encode(object{"hookSpecificOutput": object{"hookEventName": h.Event, "decision": decision}})
		}
	}
}
