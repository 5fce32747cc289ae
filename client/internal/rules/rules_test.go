package rules_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/perch/perch/client/internal/rules"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func expect(t *testing.T, got *sessionv1.Receipt, status sessionv1.Receipt_Status, reason sessionv1.Receipt_Reason) {
	t.Helper()
	if got.GetStatus() != status || got.GetReason() != reason || (reason != 0) != (got.GetMessage() != "") {
		t.Fatalf("receipt is {%v}, want %v with %v", got, status, reason)
	}
}

func expectRan(t *testing.T, h *host, orders ...rules.Order) {
	t.Helper()
	var want []string
	for _, order := range orders {
		want = append(want, order.GetId())
	}
	if !slices.Equal(h.ran, want) {
		t.Fatalf("the agent got %v, want %v", h.ran, want)
	}
}

func TestAllowAfterAnInterruptRunsNothing(t *testing.T) {
	h := newHost()
	h.do(h.prompt("go"))
	request := h.raise("")
	allow := h.answer(request, "allow")
	h.Receive(h.interrupt()) // The agent has not even heard of it yet.
	expect(t, h.do(allow), refused, sessionv1.Receipt_REASON_LAPSED)
	if told := h.decided[request.GetId()]; len(told) != 1 || told[0].GetOutcome() != sessionv1.Resolution_OUTCOME_CANCELLED {
		t.Fatalf("the agent was told %v", told)
	}
}

func TestRequestsDieWithTheirTurnUnlessASubagentAsks(t *testing.T) {
	h := newHost()
	h.do(h.prompt("go"))
	main, background := h.raise(""), h.raise("subagent")
	h.EndTurn(sessionv1.TurnEnd_REASON_DONE, "")
	expect(t, h.do(h.answer(main, "allow")), refused, sessionv1.Receipt_REASON_LAPSED)
	expect(t, h.do(h.answer(background, "allow")), applied, 0)
}

func TestBadAnswersLeaveTheRequestOpen(t *testing.T) {
	approver := &relayv1.Sender{Id: "link", Role: relayv1.Role_ROLE_APPROVE}
	for name, c := range map[string]struct {
		spoil  func(*rules.Order)
		reason sessionv1.Receipt_Reason
	}{
		"another digest":        {func(o *rules.Order) { o.GetAnswer().Digest[0]++ }, sessionv1.Receipt_REASON_INVALID},
		"no digest":             {func(o *rules.Order) { o.GetAnswer().Digest = nil }, sessionv1.Receipt_REASON_INVALID},
		"an option not offered": {func(o *rules.Order) { o.GetAnswer().OptionId = "yes" }, sessionv1.Receipt_REASON_INVALID},
		"a guest's lasting rule": {
			func(o *rules.Order) { o.Sender, o.GetAnswer().OptionId = approver, "always" }, sessionv1.Receipt_REASON_FORBIDDEN,
		},
		"a guest's edit": {
			func(o *rules.Order) { o.Sender, o.GetAnswer().EditedInputJson = approver, "{}" }, sessionv1.Receipt_REASON_FORBIDDEN,
		},
		"an edit that the agent cannot take": {
			func(o *rules.Order) { o.GetAnswer().EditedInputJson = "{}" }, sessionv1.Receipt_REASON_UNSUPPORTED,
		},
		"the prompt role": {
			func(o *rules.Order) { o.Sender = &relayv1.Sender{Role: relayv1.Role_ROLE_PROMPT} }, sessionv1.Receipt_REASON_FORBIDDEN,
		},
		"an expired link": {
			func(o *rules.Order) {
				o.Sender = &relayv1.Sender{Role: relayv1.Role_ROLE_OWNER, ExpiresUnix: now.Unix()}
			},
			sessionv1.Receipt_REASON_FORBIDDEN,
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost()
			request := h.raise("",
				&sessionv1.Option{Id: "once", Kind: sessionv1.Option_KIND_ALLOW_ONCE},
				&sessionv1.Option{Id: "always", Kind: sessionv1.Option_KIND_ALLOW_SESSION})
			bad, good := h.answer(request, "once"), h.answer(request, "deny")
			c.spoil(&bad)
			expect(t, h.do(bad), refused, c.reason)
			expect(t, h.do(good), applied, 0)
			expectRan(t, h, good)
		})
	}
}

func TestLateCommandsLapse(t *testing.T) {
	h := newHost()
	slow, oldTurn, oldRun, stalePrompt, patientPrompt := h.interrupt(), h.interrupt(), h.interrupt(), h.prompt("a"), h.prompt("b")
	slow.Age, stalePrompt.Age, patientPrompt.Age, oldRun.RunId = 11*time.Second, 25*time.Hour, 23*time.Hour, "earlier"
	for _, order := range []rules.Order{slow, oldRun, stalePrompt} {
		expect(t, h.do(order), refused, sessionv1.Receipt_REASON_LAPSED)
	}
	expect(t, h.do(patientPrompt), applied, 0)
	expect(t, h.do(oldTurn), refused, sessionv1.Receipt_REASON_LAPSED)
	expectRan(t, h, patientPrompt)
}

func TestUnknownAndUnsupportedCommandsAreRefused(t *testing.T) {
	h := newHost()
	setModel := &sessionv1.Command{Body: &sessionv1.Command_SetModel{SetModel: &sessionv1.SetModel{Model: "m"}}}
	expect(t, h.do(h.order(owner, &sessionv1.Command{})), refused, sessionv1.Receipt_REASON_UNSUPPORTED)
	expect(t, h.do(h.order(owner, setModel)), refused, sessionv1.Receipt_REASON_UNSUPPORTED)
	expect(t, h.do(h.prompt(" \n")), refused, sessionv1.Receipt_REASON_INVALID)
	expectRan(t, h)
}

func TestOutboundOnlyRefusesTheOwnerAndDeniesRequests(t *testing.T) {
	h := newHost(func(h *host) { h.outboundOnly = true })
	expect(t, h.do(h.prompt("go")), refused, sessionv1.Receipt_REASON_OUTBOUND_ONLY)
	request := h.raise("")
	h.feed()
	if told := h.decided[request.GetId()]; len(told) != 1 || told[0].GetOutcome() != sessionv1.Resolution_OUTCOME_DENIED {
		t.Fatalf("the agent was told %v", told)
	}
	initialize := &sessionv1.Command{Body: &sessionv1.Command_Initialize{Initialize: &sessionv1.Initialize{}}}
	if refusal := h.Forbid(h.order(owner, initialize)); refusal != nil {
		t.Errorf("initialize was refused: %v", refusal)
	}
	expectRan(t, h)
}

func TestOutboundOnlyLeavesTheHostItsOwnKeyboard(t *testing.T) {
	h := newHost(func(h *host) { h.outboundOnly, h.console = true, true })
	prompt := h.prompt("go")
	expect(t, h.ReceiveLocal(prompt), queued, 0)
	h.feed()
	request := h.raise("")
	expect(t, h.do(h.answer(request, "allow")), refused, sessionv1.Receipt_REASON_OUTBOUND_ONLY)
	answer := h.answer(request, "allow")
	expect(t, h.ReceiveLocal(answer), queued, 0)
	h.feed()
	expectRan(t, h, prompt, answer)
}

func TestPromptsQueueBehindATurnAndCanBeWithdrawn(t *testing.T) {
	h := newHost()
	first, second, third := h.prompt("1"), h.prompt("2"), h.prompt("3")
	expect(t, h.do(first), applied, 0)
	expect(t, h.do(second), queued, 0)
	expect(t, h.do(third), queued, 0)
	withdraw := func(sender *relayv1.Sender) rules.Order {
		return h.order(sender, &sessionv1.Command{Body: &sessionv1.Command_Withdraw{Withdraw: &sessionv1.Withdraw{CommandId: second.GetId()}}})
	}
	expect(t, h.do(withdraw(&relayv1.Sender{Id: "link", Role: relayv1.Role_ROLE_PROMPT})), refused, sessionv1.Receipt_REASON_FORBIDDEN)
	expect(t, h.do(withdraw(owner)), applied, 0)
	expect(t, h.receiptOf(second), refused, sessionv1.Receipt_REASON_WITHDRAWN)
	h.EndTurn(sessionv1.TurnEnd_REASON_DONE, "")
	h.feed()
	expectRan(t, h, first, third)
}

func TestACrashLeavesTheHandedPromptUnknownAndKeepsTheQueue(t *testing.T) {
	h := newHost()
	handed, waiting := h.prompt("1"), h.prompt("2")
	h.Receive(handed)
	h.Receive(waiting)
	h.handOver(h.Next())
	request := h.raise("")

	h.restart(len(h.log))
	expect(t, h.do(handed), unknown, sessionv1.Receipt_REASON_HOST_STOPPED)
	expect(t, h.do(h.answer(request, "allow")), refused, sessionv1.Receipt_REASON_LAPSED)
	expectRan(t, h, handed, waiting)
}

func TestEvictionDoesNotReopenTheDoor(t *testing.T) {
	h := newHost(func(h *host) { h.memory = 3 })
	first := h.prompt("once")
	h.do(first)
	for range 3 {
		h.do(h.prompt(""))
	}
	h.EndTurn(sessionv1.TurnEnd_REASON_DONE, "")
	expect(t, h.do(first), unknown, sessionv1.Receipt_REASON_FORGOTTEN)
	expectRan(t, h, first)
}

func TestAPromptThatTheAgentRejectsEndsItsTurn(t *testing.T) {
	h := newHost()
	order := h.prompt("go")
	h.Receive(order)
	h.Done(h.Next(), errors.New("broken pipe"))
	expect(t, h.receiptOf(order), refused, sessionv1.Receipt_REASON_AGENT)
	if status := h.state().GetStatus(); status != sessionv1.State_STATUS_IDLE {
		t.Errorf("status is %v", status)
	}
}

func TestWhatWasSentToAnOutboundOnlySessionDoesNotRunLater(t *testing.T) {
	h := newHost(func(h *host) { h.outboundOnly = true })
	early := h.prompt("while it was closed")
	h.outboundOnly = false
	h.restart(len(h.log))
	expect(t, h.do(early), refused, sessionv1.Receipt_REASON_OUTBOUND_ONLY)
	late := h.prompt("now that it is open")
	expect(t, h.do(late), applied, 0)
	expectRan(t, h, late)
}

func TestRequestsPastTheLimitAreDenied(t *testing.T) {
	h := newHost()
	for range limits.OpenRequests {
		h.raise("")
	}
	extra := h.raise("")
	h.feed()
	if len(h.state().GetOpenRequests()) != limits.OpenRequests || len(h.decided) != 1 ||
		h.decided[extra.GetId()][0].GetOutcome() != sessionv1.Resolution_OUTCOME_DENIED {
		t.Errorf("%d are open, and the agent was told %v", len(h.state().GetOpenRequests()), h.decided)
	}
}
