package rules_test

import (
	"time"
	"uuid"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client/internal/rules"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	queued  = sessionv1.Receipt_STATUS_QUEUED
	applied = sessionv1.Receipt_STATUS_APPLIED
	refused = sessionv1.Receipt_STATUS_REFUSED
	unknown = sessionv1.Receipt_STATUS_UNKNOWN
)

var (
	now   = time.Unix(1_800_000_000, 0)
	owner = &relayv1.Sender{Id: "device", Role: relayv1.Role_ROLE_OWNER, Name: "owner"}
)

// A host drives the rules with a slice for a journal and no agent.
type host struct {
	*rules.Session
	memory       int
	outboundOnly bool
	console      bool
	capabilities []sessionv1.Capability

	log     []*sessionv1.Event
	ran     []string                           // the ids of the commands that reached the agent
	decided map[string][]*sessionv1.Resolution // what the agent was told, by request
}

func newHost(options ...func(*host)) *host {
	h := &host{memory: 100, decided: map[string][]*sessionv1.Resolution{}}
	h.capabilities = []sessionv1.Capability{sessionv1.Capability_CAPABILITY_PROMPT, sessionv1.Capability_CAPABILITY_INTERRUPT}
	for _, option := range options {
		option(h)
	}
	h.restart(0)
	return h
}

// restart begins a new run on the first kept events of the log.
func (h *host) restart(kept int) {
	h.log = h.log[:kept:kept]
	record := func(seq uint64, event *sessionv1.Event) *sessionv1.Event {
		event = proto.CloneOf(event)
		event.Seq, event.TimeUnixMs = seq, now.UnixMilli()
		h.log = append(h.log, event)
		return event
	}
	state := &sessionv1.State{RunId: uuid.New().String(), OutboundOnly: h.outboundOnly}
	h.Session = rules.New(rules.Config{State: state, Console: h.console, Memory: h.memory, Record: record}, rules.Past{Head: uint64(kept), Events: h.log, Now: now})
	h.Edit(func(state *sessionv1.State) { state.Agent.Capabilities = h.capabilities })
	h.Start()
}

func (h *host) state() *sessionv1.State { return rules.Past{Events: h.log}.State() }

func (h *host) order(sender *relayv1.Sender, command *sessionv1.Command) rules.Order {
	command.Id, command.SeenSeq, command.RunId = uuid.New().String(), h.Head(), h.state().GetRunId()
	return rules.Order{Command: command, Sender: sender, Arrived: now}
}

func (h *host) prompt(text string) rules.Order {
	return h.order(owner, &sessionv1.Command{Body: &sessionv1.Command_Prompt{Prompt: &sessionv1.SendPrompt{Text: text}}})
}

func (h *host) interrupt() rules.Order {
	return h.order(owner, &sessionv1.Command{Body: &sessionv1.Command_Interrupt{Interrupt: &sessionv1.Interrupt{Turn: h.state().GetTurn()}}})
}

func (h *host) answer(request *sessionv1.Request, option string) rules.Order {
	answer := &sessionv1.Answer{RequestId: request.GetId(), OptionId: option, Digest: rules.Digest(request)}
	return h.order(owner, &sessionv1.Command{Body: &sessionv1.Command_Answer{Answer: answer}})
}

func (h *host) raise(parent string, options ...*sessionv1.Option) *sessionv1.Request {
	request := &sessionv1.Request{Id: uuid.New().String(), Call: &sessionv1.ToolCall{Name: "Bash", Subject: "touch x"}, Options: options}
	h.Raise(parent, request, func(resolution *sessionv1.Resolution) error {
		h.decided[request.GetId()] = append(h.decided[request.GetId()], resolution)
		return nil
	})
	return request
}

func (h *host) handOver(job *rules.Job) {
	if job.Order.Command != nil {
		h.ran = append(h.ran, job.Order.GetId())
	}
	if job.Decide != nil {
		job.Decide()
	}
}

// do receives an order, feeds the agent and returns the order's latest receipt.
func (h *host) do(order rules.Order) *sessionv1.Receipt {
	private := h.Receive(order)
	h.feed()
	if private != nil {
		return private
	}
	return h.receiptOf(order)
}

func (h *host) feed() {
	for job := h.Next(); job != nil; job = h.Next() {
		h.handOver(job)
		h.Done(job, nil)
	}
}

func (h *host) receiptOf(order rules.Order) (latest *sessionv1.Receipt) {
	for _, event := range h.log {
		if event.GetReceipt().GetCommandId() == order.GetId() {
			latest = event.GetReceipt()
		}
	}
	return latest
}
