package history_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/perch/perch/internal/testkit/history"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	queued  = sessionv1.Receipt_STATUS_QUEUED
	applied = sessionv1.Receipt_STATUS_APPLIED
	refused = sessionv1.Receipt_STATUS_REFUSED
)

func event(seq int, text string) *sessionv1.Event {
	var e sessionv1.Event
	if err := prototext.Unmarshal([]byte(text), &e); err != nil {
		panic(err)
	}
	e.Seq = uint64(seq)
	return &e
}

// sound returns a history that keeps every promise: Ana sends three prompts and
// wins a race to answer a request, and Ben is reset past a trimmed start.
func sound() *history.Session {
	s := &history.Session{
		Inputs: []history.Input{{Prompt: "one"}, {Prompt: "two"}, {Subject: "rm x", Allowed: true}},
		Faults: []history.Fault{{Name: "kill a node", Rounds: 2}},
	}
	var sights []history.Sight
	for i, text := range []string{
		`receipt {command_id: "p1" status: STATUS_QUEUED}`,
		`receipt {command_id: "p1" status: STATUS_APPLIED}`,
		`receipt {command_id: "p2" status: STATUS_APPLIED}`,
		`receipt {command_id: "p3" status: STATUS_REFUSED}`,
		`request {id: "r" call {subject: "rm x"}}`,
		`resolution {request_id: "r" outcome: OUTCOME_ALLOWED command_id: "a1" sender {name: "Ana"}}`,
		`receipt {command_id: "a1" status: STATUS_APPLIED}`,
		`receipt {command_id: "a2" status: STATUS_REFUSED}`,
	} {
		s.Journal = append(s.Journal, event(i+1, text))
		sights = append(sights, history.See(s.Journal[i]))
	}
	s.Viewers = []history.Viewer{{
		Name:   "Ana",
		Passes: []history.Pass{{First: 1, Sights: slices.Clone(sights)}},
		Sent: []history.Command{
			{ID: "p1", Prompt: "one", Told: applied},
			{ID: "p2", Prompt: "two", Told: applied},
			{ID: "p3", Prompt: "three", Told: refused},
			{ID: "a1", Request: "r", Told: applied},
		},
	}, {
		Name:   "Ben",
		Passes: []history.Pass{{First: 1, Sights: slices.Clone(sights[:2])}, {First: 5, Sights: slices.Clone(sights[4:])}},
		Sent:   []history.Command{{ID: "a2", Request: "r", Told: refused}},
	}}
	return s
}

func TestASoundHistoryPasses(t *testing.T) {
	if err := history.Check(*sound()); err != nil {
		t.Fatal(err)
	}
}

func TestEachCheckerFailsOnABrokenHistory(t *testing.T) {
	type session = *history.Session
	seen := func(s session) *[]history.Sight { return &s.Viewers[0].Passes[0].Sights }
	add := func(s session, text string) { s.Journal = append(s.Journal, event(len(s.Journal)+1, text)) }
	input := func(s session, in history.Input) { s.Inputs = append(s.Inputs, in) }
	for _, c := range []struct {
		checker func(history.Session) error
		want    string
		spoil   func(session)
	}{
		{history.Ordered, "saw event 3 after 3", func(s session) { *seen(s) = slices.Insert(*seen(s), 2, (*seen(s))[2]) }},
		{history.Ordered, "saw event 1 after 2", func(s session) { slices.Reverse((*seen(s))[:2]) }},
		{history.Ordered, "event 3 that is not the journal's", func(s session) { (*seen(s))[2] = history.See(event(3, `reply {}`)) }},
		{history.Ordered, "event 8 that is not the journal's", func(s session) { s.Journal = s.Journal[:7] }},
		{history.Ordered, "event 2 in place 1", func(s session) { s.Journal = s.Journal[1:] }},

		{history.Complete, "missed events 3 to 4", func(s session) { *seen(s) = slices.Delete(*seen(s), 2, 4) }},
		{history.Complete, "missed events 1 to 4", func(s session) { s.Viewers[1].Passes[1].First = 1 }},
		{history.Complete, "stopped at event 7 of 8", func(s session) { *seen(s) = (*seen(s))[:7] }},
		{history.Complete, "stopped at event 0 of 8", func(s session) { s.Viewers[0].Passes = nil }},

		{history.Once, `got "one" twice`, func(s session) { input(s, history.Input{Prompt: "one"}) }},
		{history.Once, "never got it", func(s session) { s.Inputs = s.Inputs[1:] }},
		{history.Once, "overtook", func(s session) { slices.Reverse(s.Inputs[:2]) }},
		{history.Once, "journal says STATUS_REFUSED", func(s session) { input(s, history.Input{Prompt: "three"}) }},
		{history.Once, "nobody sent", func(s session) { input(s, history.Input{Prompt: "four"}) }},
		{history.Once, "never learnt", func(s session) { s.Viewers[0].Sent[1].Told = queued }},
		{history.Once, "was told STATUS_REFUSED", func(s session) { s.Viewers[0].Sent[1].Told = refused }},
		{history.Once, "then STATUS_REFUSED", func(s session) { add(s, `receipt {command_id: "p1" status: STATUS_REFUSED}`) }},

		{history.Decided, "resolved twice", func(s session) { add(s, `resolution {request_id: "r"}`) }},
		{history.Decided, "never resolved", func(s session) { add(s, `request {id: "r2"}`) }},
		{history.Decided, "told allowed=false", func(s session) { s.Inputs[2].Allowed = false }},
		{history.Decided, "told allowed=true", func(s session) { input(s, history.Input{Subject: "never asked", Allowed: true}) }},
		{history.Decided, "two answers", func(s session) { input(s, s.Inputs[2]) }},
		{history.Decided, "never got it", func(s session) { s.Inputs = s.Inputs[:2] }},
		{history.Decided, "Ben was told", func(s session) { s.Viewers[1].Sent[0].Told = applied }},
		{history.Decided, "Ana saw", func(s session) {
			(*seen(s))[5] = history.See(event(6, `resolution {request_id: "r" outcome: OUTCOME_ALLOWED command_id: "a1" sender {name: "Ben"}}`))
		}},

		{history.Unblocked, "stood still", func(s session) { s.Faults[0].Rounds = 0 }},
	} {
		s := sound()
		c.spoil(s)
		for _, err := range []error{c.checker(*s), history.Check(*s)} {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want a violation saying %q", err, c.want)
			}
		}
	}
}
