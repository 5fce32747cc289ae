package claude

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// An ask is a permission request whose hook is waiting. The terminal shows its
// own dialog meanwhile, and the first answer wins.
type ask struct {
	*permission
	arrived time.Time
	close   func(sessionv1.Resolution_Outcome)
	// answer takes the hook's decision, or nil to leave it to the terminal.
	answer chan object
}

// ask puts a hook's request to the viewers, and waits for the decision.
func (m *mirror) ask(ctx context.Context, p *permission, arrived time.Time) (decision object) {
	a := &ask{permission: p, arrived: arrived, answer: make(chan object, 1)}
	var call openCall
	raised := false
	// These are two tasks, so that the module's reports can come in between.
	if !m.do(ctx, func() { call = m.callOf(a) }) || !m.do(ctx, func() { raised = m.raise(a, call) }) || !raised {
		return nil
	}
	if p.Agent != "" {
		m.held.Add(1)
		defer m.held.Add(-1)
	}
	var patience time.Duration
	select {
	case decision = <-a.answer:
	case <-ctx.Done():
		// Claude Code ends the hook after a No, and the transcript will say so.
		patience = lagPatience
	}
	m.do(m.life, func() {
		m.catchUp(patience, func() bool { return patience == 0 || !slices.Contains(m.asks, a) })
		m.settle(a, sessionv1.Resolution_OUTCOME_CANCELLED)
	})
	return decision
}

// callOf finds a request's call in the transcript: the hook does not name it.
func (m *mirror) callOf(a *ask) (call openCall) {
	subject := toolCall("", a.Tool, a.Input).GetSubject()
	find := func(exact bool) bool {
		i := slices.IndexFunc(m.calls, func(c openCall) bool {
			return c.name == a.Tool && (c.parent == "") == (a.Agent == "") && !c.asked && (!exact || c.subject == subject)
		})
		if i >= 0 {
			m.calls[i].asked = true
			call = m.calls[i]
		}
		return i >= 0
	}
	// Claude Code may have rewritten the input, for instance to a full path.
	_ = m.catchUp(lagPatience/3, func() bool { return find(true) }) || m.catchUp(lagPatience, func() bool { return find(false) })
	return call
}

func askingFor(tool string, input json.RawMessage) openCall {
	return openCall{name: tool, subject: toolCall("", tool, input).GetSubject()}
}

// raise makes a card, unless neither the module nor the transcript knows of the call.
func (m *mirror) raise(a *ask, call openCall) bool {
	if i := slices.Index(m.asking, askingFor(a.Tool, a.Input)); i >= 0 {
		m.asking = slices.Delete(m.asking, i, i+1)
	} else if call.id == "" {
		m.session.Notice(sessionv1.Notice_LEVEL_WARNING, "A permission request matches no call of Claude Code's, so it can be answered only at the terminal.")
		return false
	}
	if call.id == "" {
		call.parent = m.parentOfAgent(a.Agent)
	}
	a.CallID = call.id
	m.asks = append(m.asks, a)
	a.close = adapt.Share(m.session, call.parent, a.request(), func(resolution *sessionv1.Resolution) error {
		if resolution.GetOutcome() == sessionv1.Resolution_OUTCOME_CANCELLED && a.Agent == "" {
			a.give(nil)
		} else {
			a.give(a.decision(resolution))
		}
		return nil
	})
	return true
}

func (a *ask) give(decision object) {
	select {
	case a.answer <- decision:
	default:
	}
}

// settle closes the card, if it is still open, and lets the hook go.
func (m *mirror) settle(a *ask, outcome sessionv1.Resolution_Outcome) {
	m.asks = slices.DeleteFunc(m.asks, func(other *ask) bool { return other == a })
	a.close(outcome)
	a.give(nil)
}

func (m *mirror) askAbout(call string) *ask {
	if i := slices.IndexFunc(m.asks, func(a *ask) bool { return a.CallID == call }); i >= 0 && call != "" {
		return m.asks[i]
	}
	return nil
}

func (m *mirror) answeredLocally(call string, outcome sessionv1.Resolution_Outcome) {
	if a := m.askAbout(call); a != nil {
		m.settle(a, outcome)
	}
}

// startedRunning takes a Yes at the keyboard. A call also counts as running
// before it asks, while other hooks look at it.
func (m *mirror) startedRunning(call string, atUnixMs int64) {
	if a := m.askAbout(call); a != nil && a.Agent == "" && atUnixMs > a.arrived.UnixMilli() {
		m.settle(a, sessionv1.Resolution_OUTCOME_ALLOWED)
	}
}

// releaseHeld gives the subagents' requests to the terminal, which shows their
// dialogs only once the hooks have returned.
func (m *mirror) releaseHeld() {
	for _, a := range slices.Clone(m.asks) {
		if a.Agent != "" {
			m.settle(a, sessionv1.Resolution_OUTCOME_CANCELLED)
		}
	}
}

// localOutcome reads, from a tool's result, what was decided at the keyboard.
func (r *storedRecord) localOutcome() sessionv1.Resolution_Outcome {
	switch r.ToolDenialKind {
	case "":
		return sessionv1.Resolution_OUTCOME_ALLOWED
	case "user-rejected":
		return sessionv1.Resolution_OUTCOME_DENIED
	}
	return sessionv1.Resolution_OUTCOME_CANCELLED
}
