package claude

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func (m *mirror) reported(r report) {
	switch r.Type {
	case "hello":
		m.plugged.Store(true)
		m.session.Describe(func(agent *sessionv1.Agent) {
			agent.Version, agent.Model = r.Version, r.Model
			describeSteerable(agent)
		})
		m.seekConfirmation()
	case "conversation":
		m.confirmed(r.ID)
	case "asking":
		m.asking = adapt.Remember(m.asking, askingFor(r.Tool, r.Input))
	case "turnStart":
		m.startTurn()
	case "step":
		m.session.Describe(func(agent *sessionv1.Agent) { agent.Model = r.Model })
	case "text":
		m.streamed(sessionv1.Draft_KIND_REPLY, r)
	case "thinking":
		m.streamed(sessionv1.Draft_KIND_THINKING, r)
	case "call":
		if !m.turn.calls[r.ID] {
			m.turn.calls[r.ID] = false
		}
	case "running":
		m.startedRunning(r.ID, r.At)
	case "atKeyboard":
		m.releaseHeld()
	case "turnEnd":
		adapt.Account(m.session, r.Usage.addTo)
		m.turnCompleted(r.Reason)
	case "spent":
		adapt.Account(m.session, r.Usage.addTo)
	case "measure":
		adapt.Account(m.session, func(usage *sessionv1.Usage) {
			usage.CostUsd, usage.ContextTokens, usage.ContextWindow = r.Cost, r.Context, r.Window
		})
	case "agents":
		m.background.subagents = r.Busy
		m.showBackground()
	case "done":
		m.orderDone(r)
	}
}

func (m *mirror) streamed(kind sessionv1.Draft_Kind, r report) {
	started := slices.ContainsFunc(m.drafts, func(d openDraft) bool { return d.index == r.Block })
	switch {
	case slices.Contains(m.turn.settled, r.Block):
	case !started && m.turn.early[kind] > 0:
		m.turn.early[kind]--
		m.turn.settled = append(m.turn.settled, r.Block)
	default:
		m.doing(adapt.Drafting(kind))
		m.session.Draft(m.draft("", kind, r.Block, r.Text))
	}
}

// turnCompleted ends the turn once the transcript has all that the module saw.
func (m *mirror) turnCompleted(how string) {
	reason := map[string]sessionv1.TurnEnd_Reason{
		"aborted": sessionv1.TurnEnd_REASON_INTERRUPTED,
		"error":   sessionv1.TurnEnd_REASON_ERROR,
		"refusal": sessionv1.TurnEnd_REASON_ERROR,
	}[how]
	m.catchUp(lagPatience, func() bool {
		return len(m.drafts) == 0 && !slices.Contains(slices.Collect(maps.Values(m.turn.calls)), false) &&
			(reason != sessionv1.TurnEnd_REASON_ERROR || m.turn.failure != "")
	})
	m.finishTurn(cmp.Or(reason, sessionv1.TurnEnd_REASON_DONE))
}

func (m *mirror) orderDone(r report) {
	done := m.awaited[r.ID]
	delete(m.awaited, r.ID)
	switch {
	case done == nil:
	case r.Error != "":
		done(errors.New(r.Error))
	default:
		done(nil)
	}
}
