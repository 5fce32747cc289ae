package claude

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// An opening is Claude Code turning to a conversation.
type opening struct {
	Conversation string `json:"session_id"`
	// With no Transcript, it is looked for.
	Transcript string `json:"transcript_path"`
	Source     string
	at         time.Time
}

func (o opening) isNew() bool { return o.Source == "clear" || o.Source == "startup" }

// isInPlace reports whether the transcript is where Claude Code keeps that
// conversation's.
func (o opening) isInPlace() bool {
	project := filepath.Base(filepath.Dir(o.Transcript))
	return adapt.IsUUID(o.Conversation) && project != ".." &&
		filepath.Clean(o.Transcript) == filepath.Join(projectsFolder(), project, o.Conversation+".jsonl")
}

// announced takes a hook's word for an opening. That could come from a tool, and
// would show viewers whichever conversation it named.
func (m *mirror) announced(o opening) {
	if !o.isInPlace() {
		m.session.Notice(sessionv1.Notice_LEVEL_WARNING, "Claude Code named a transcript outside "+projectsFolder()+
			", which Perch does not read. If a wrapper sets CLAUDE_CONFIG_DIR, set it for perch too.")
		return
	}
	o.Transcript = filepath.Clean(o.Transcript)
	_, absent := os.Lstat(o.Transcript)
	switch {
	case o.Conversation == m.conversation:
		m.main.path = cmp.Or(m.main.path, o.Transcript)
	case !m.plugged.Load() && o.isNew() && absent != nil:
		// With no module to ask, only what has no past is followed.
		m.follow(o)
	default:
		m.unconfirmed = o
		m.seekConfirmation()
	}
}

func (m *mirror) seekConfirmation() {
	if id := m.unconfirmed.Conversation; id != "" && m.plugged.Load() {
		m.tell(order{Type: "conversation", Text: id})
	}
}

// confirmed takes the module's word for which conversation is open.
func (m *mirror) confirmed(conversation string) {
	switch conversation {
	case "", m.conversation:
	case m.unconfirmed.Conversation:
		m.follow(m.unconfirmed)
		m.unconfirmed = opening{}
	default:
		m.follow(opening{Conversation: conversation, at: time.Now()})
	}
}

func (m *mirror) follow(o opening) {
	m.drain()
	if o.Source == "clear" {
		m.emit(adapt.Divider(sessionv1.Divider_KIND_CLEARED))
	}
	m.conversation, m.main, m.since, m.copying, m.subagents = o.Conversation, transcript{path: o.Transcript}, o.at, false, map[string]*transcript{}
	if o.isNew() {
		m.since = time.Time{}
	}
	m.session.Describe(func(agent *sessionv1.Agent) {
		if agent.ConversationId != o.Conversation {
			agent.ConversationId, agent.Usage = o.Conversation, nil
		}
	})
	m.drain()
}
