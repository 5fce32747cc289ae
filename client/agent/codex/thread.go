package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// The calls that open a thread.
const (
	methodStart  = "thread/start"
	methodResume = "thread/resume"
	methodFork   = "thread/fork"
)

// A thread mirrors and steers whichever conversation Codex has open.
type thread struct {
	session *client.Session
	skipped adapt.Skipped

	mu sync.Mutex
	// server is the connection on which the thread is open.
	server        *rpc.Peer
	id, turn, cwd string
	// started, if set, is closed when Codex next starts a turn.
	started chan struct{}
	// commands are the slash commands that work in this mode.
	commands []*sessionv1.Menu_Entry
	// subagents maps their threads to parent ids, and working holds those in a turn.
	subagents map[string]string
	working   map[string]bool
	unnamed   []heldNotification
	// items have started and not completed.
	items map[string]*openItem
	// requests holds how to close each open card.
	requests map[string]func(sessionv1.Resolution_Outcome)
	retries  uint32
	warning  string
}

func newThread(session *client.Session, commands ...*sessionv1.Menu_Entry) *thread {
	session.Describe(func(agent *sessionv1.Agent) {
		agent.Name = "Codex"
		agent.Capabilities = []sessionv1.Capability{
			sessionv1.Capability_CAPABILITY_PROMPT, sessionv1.Capability_CAPABILITY_INTERRUPT, sessionv1.Capability_CAPABILITY_ATTACHMENTS,
			sessionv1.Capability_CAPABILITY_SET_MODEL, sessionv1.Capability_CAPABILITY_SET_PERMISSION_MODE,
		}
		agent.Limitations = []string{"Codex takes no edited command, reason for a denial or thinking limit, and reports no cost."}
	})
	return &thread{
		session:   session,
		commands:  append(commands, &sessionv1.Menu_Entry{Id: "compact", Label: "compact", Description: "Summarise the conversation to free context"}),
		subagents: map[string]string{}, working: map[string]bool{}, items: map[string]*openItem{}, requests: map[string]func(sessionv1.Resolution_Outcome){},
	}
}

// current returns the open thread's id, and its running turn's, if there is one.
func (t *thread) current() (id, turn string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.id, t.turn
}

type threadInfo struct {
	ID, ParentThreadID, CLIVersion string
	Ephemeral                      bool
}

// adopt takes up the thread that a call has opened. The caller must call finish,
// on a goroutine other than the one that reads from the server.
func (t *thread) adopt(server *rpc.Peer, method string, result json.RawMessage) (finish func(context.Context)) {
	var opened struct {
		Thread     threadInfo
		Model, Cwd string
		Sandbox    struct{ Type string }
	}
	adapt.Decode(result, &opened)
	if opened.Thread.ID == "" || opened.Thread.Ephemeral || opened.Thread.ParentThreadID != "" {
		return func(context.Context) {}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.id != opened.Thread.ID {
		if t.turn != "" {
			t.turnCompleted(turn{Status: "interrupted"})
		}
		// Nothing more will be heard of the old thread's commands.
		clear(t.items)
		t.unnamed = nil
		t.showBackground()
		if t.id != "" && method == methodStart {
			t.session.Emit(adapt.Divider(sessionv1.Divider_KIND_CLEARED))
		}
		t.session.Describe(func(agent *sessionv1.Agent) { agent.Usage, agent.ConversationId = nil, "" })
	}
	t.server, t.id, t.cwd = server, opened.Thread.ID, cmp.Or(opened.Cwd, t.session.Folder())
	t.session.Describe(func(agent *sessionv1.Agent) {
		agent.Version, agent.Model, agent.PermissionMode = opened.Thread.CLIVersion, opened.Model, opened.Sandbox.Type
		// A new thread cannot be resumed until its first turn.
		if method != methodStart {
			agent.ConversationId = t.id
		}
	})
	return func(ctx context.Context) {
		if method != methodStart {
			t.importHistory(ctx, server, opened.Thread.ID)
		}
	}
}

func (t *thread) offerMenu(ctx context.Context, server *rpc.Peer) {
	ctx, cancel := rpc.Patiently(ctx)
	defer cancel()
	menu := &sessionv1.Menu{Commands: t.commands, PermissionModes: modes()}
	_ = rpc.Pages(ctx, server, "model/list", object{}, func(m struct{ Model, DisplayName, Description string }) bool {
		menu.Models = append(menu.Models, &sessionv1.Menu_Entry{Id: m.Model, Label: m.DisplayName, Description: m.Description})
		return true
	})
	t.session.Offer(menu)
}

func modes() []*sessionv1.Menu_Entry {
	return []*sessionv1.Menu_Entry{
		{Id: "readOnly", Label: "Read only", Description: "Asks before any change"},
		{Id: "workspaceWrite", Label: "Workspace", Description: "Changes files in the folder without asking"},
	}
}

// importHistory imports the items after the last one that the session has.
func (t *thread) importHistory(ctx context.Context, server *rpc.Peer, id string) {
	var newestFirst []*sessionv1.Event
	params := object{"threadId": id, "itemsView": "full", "sortDirection": "desc"}
	err := rpc.Pages(ctx, server, "thread/turns/list", params, func(past turn) bool {
		for _, it := range slices.Backward(past.Items) {
			if t.session.Mirrored(it.ID) || t.session.Posted(it.ClientID) {
				return false
			}
			for _, event := range slices.Backward(it.events(false)) {
				event.SourceId, event.TimeUnixMs = it.ID, past.StartedAt*1000
				newestFirst = append(newestFirst, event)
			}
		}
		return true
	})
	if err != nil {
		t.session.Notice(sessionv1.Notice_LEVEL_WARNING, "The earlier conversation could not be read: "+err.Error())
	}
	slices.Reverse(newestFirst)
	t.session.Import(id, slices.Values(newestFirst))
}
