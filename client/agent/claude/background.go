package claude

import (
	"slices"
	"strings"

	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// background is the work of a terminal UI that outlasts turns. The module lists
// subagents, but only the transcript tells of shell commands.
type background struct {
	subagents bool
	shells    []string
	// ended holds the latest tasks to end, as a quick one's end can be written
	// before its start.
	ended []string
}

func (m *mirror) showBackground() {
	busy := m.background.subagents || len(m.background.shells) > 0
	m.session.Describe(func(agent *sessionv1.Agent) { agent.BackgroundWork = busy })
}

// trackShell takes the outcome of a tool that may have started or stopped one.
func (m *mirror) trackShell(outcome toolOutcome) {
	switch id := outcome.BackgroundTaskID; {
	case outcome.StoppedTask != "":
		m.shellEnded(outcome.StoppedTask)
	case id == "", slices.Contains(m.background.ended, id):
	case outcome.BackgroundedByTurnAbort && m.turn.stopping:
		m.tell(order{Type: "stopTask", Text: id})
	default:
		m.background.shells = append(m.background.shells, id)
		m.showBackground()
	}
}

// shellsReported takes text that Claude Code has queued for the model. A task's
// notification has a status only if the task has ended.
func (m *mirror) shellsReported(queued string) {
	for _, notification := range strings.Split(queued, "<task-notification>")[1:] {
		if tagged(notification, "status") != "" {
			m.shellEnded(tagged(notification, "task-id"))
		}
	}
}

func (m *mirror) shellEnded(id string) {
	b := &m.background
	b.ended = adapt.Remember(b.ended, id)
	b.shells = slices.DeleteFunc(b.shells, func(other string) bool { return other == id })
	m.showBackground()
}
