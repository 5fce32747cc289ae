package rules_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/perch/perch/client/internal/rules"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A world is a host behind a network that loses, repeats and reorders commands,
// on a machine that crashes and loses whatever was not synced.
type world struct {
	*host
	sent     []rules.Order
	requests []*sessionv1.Request
	job      *rules.Job // handed over, with no receipt yet
	synced   int
}

// send makes a command as a sender that has seen only what is synced would.
func (w *world) send(order rules.Order) {
	order.SeenSeq = uint64(w.synced)
	if len(w.sent) > 0 {
		previous := w.sent[len(w.sent)-1].GetId()
		if !slices.ContainsFunc(w.log[:w.synced], func(e *sessionv1.Event) bool { return e.GetReceipt().GetCommandId() == previous }) {
			order.PreviousId = previous
		}
	}
	w.sent = append(w.sent, order)
}

func (w *world) step() {
	if w.job != nil {
		w.Done(w.job, nil)
		w.job = nil
	} else if w.job = w.Next(); w.job != nil {
		w.synced = max(w.synced, int(w.job.After))
		w.handOver(w.job)
	}
}

func (w *world) actions() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"prompt":    func(*rapid.T) { w.send(w.prompt("go")) },
		"interrupt": func(*rapid.T) { w.send(w.interrupt()) },
		"answer": func(t *rapid.T) {
			if len(w.requests) > 0 {
				request := rapid.SampledFrom(w.requests).Draw(t, "request")
				w.send(w.answer(request, rapid.SampledFrom([]string{"allow", "deny"}).Draw(t, "option")))
			}
		},
		"deliver one": func(t *rapid.T) {
			if len(w.sent) > 0 {
				w.Receive(w.sent[rapid.IntRange(0, len(w.sent)-1).Draw(t, "command")])
			}
		},
		"deliver all": func(*rapid.T) {
			for _, order := range w.sent {
				w.Receive(order)
			}
		},
		"feed":     func(*rapid.T) { w.step() },
		"feed two": func(*rapid.T) { w.step(); w.step() },
		"raise": func(t *rapid.T) {
			w.requests = append(w.requests, w.raise(rapid.SampledFrom([]string{"", "subagent"}).Draw(t, "parent")))
		},
		"end turn": func(*rapid.T) { w.EndTurn(sessionv1.TurnEnd_REASON_DONE, "") },
		"sync":     func(*rapid.T) { w.synced = len(w.log) },
		"crash": func(t *rapid.T) {
			w.job, w.synced = nil, rapid.IntRange(w.synced, len(w.log)).Draw(t, "kept")
			w.restart(w.synced)
		},
	}
}

func TestPromisesHoldUnderLossRepeatsAndCrashes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memory, steers := rapid.SampledFrom([]int{2, 5, 1000}).Draw(t, "memory"), rapid.Bool().Draw(t, "steers")
		w := &world{host: newHost(func(h *host) {
			if h.memory = memory; steers {
				h.capabilities = append(h.capabilities, sessionv1.Capability_CAPABILITY_STEER)
			}
		})}
		for range 3 {
			t.Repeat(w.actions())
		}
		if w.job != nil {
			w.step()
		}
		w.End(&sessionv1.End{})

		for i, event := range w.log {
			if event.GetSeq() != uint64(i+1) {
				t.Fatalf("event %d has the number %d", i+1, event.GetSeq())
			}
		}
		w.checkOnce(t)
		w.checkOrder(t, steers)
		w.checkDecided(t)
	})
}

func (w *world) checkOnce(t *rapid.T) {
	for _, order := range w.sent {
		var statuses []sessionv1.Receipt_Status
		for _, event := range w.log {
			if event.GetReceipt().GetCommandId() == order.GetId() {
				statuses = append(statuses, event.GetReceipt().GetStatus())
			}
		}
		finals := slices.DeleteFunc(slices.Clone(statuses), func(s sessionv1.Receipt_Status) bool { return s == queued })
		runs := len(slices.DeleteFunc(slices.Clone(w.ran), func(id string) bool { return id != order.GetId() }))
		switch {
		case len(statuses) > 0 && (len(finals) != 1 || len(statuses) > 2),
			runs > 1,
			runs == 0 && slices.Contains(finals, applied),
			runs == 1 && !slices.Contains(finals, applied) && !slices.Contains(finals, unknown):
			t.Fatalf("{%v} ran %d times, with the receipts %v", order.Command, runs, statuses)
		}
	}
}

// checkOrder allows one thing: others overtake a prompt that waits for a turn to end.
func (w *world) checkOrder(t *rapid.T, steers bool) {
	last := map[bool]int{}
	for _, id := range w.ran {
		at := slices.IndexFunc(w.sent, func(o rules.Order) bool { return o.GetId() == id })
		lane := !steers && w.sent[at].GetPrompt() != nil
		if at < last[lane] {
			t.Fatalf("command %d ran after command %d", at, last[lane])
		}
		last[lane] = at
	}
}

func (w *world) checkDecided(t *rapid.T) {
	for _, request := range w.requests {
		raised, logged := 0, []*sessionv1.Resolution(nil)
		for _, event := range w.log {
			if event.GetRequest().GetId() == request.GetId() {
				raised++
			} else if event.GetResolution().GetRequestId() == request.GetId() {
				logged = append(logged, event.GetResolution())
			}
		}
		told := w.decided[request.GetId()]
		if len(logged) != raised || len(told) > 1 {
			t.Fatalf("a request logged %d times has the resolutions %v, and the agent was told %v", raised, logged, told)
		}
		if len(told) == 1 && told[0].GetCommandId() != "" && (raised == 0 || told[0].GetCommandId() != logged[0].GetCommandId()) {
			t.Fatalf("the agent was told %v, and the log says %v", told, logged)
		}
	}
}
