package client

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client/internal/rules"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// ErrViewerOnly is the error of a command from a viewer that may send nothing.
var ErrViewerOnly = errors.New("this is viewer-only: it can read the session and send nothing; ask the owner for a link with the prompt or approve role")

// A ReceiptError is a receipt that says refused or unknown.
type ReceiptError struct{ Receipt *sessionv1.Receipt }

func (e *ReceiptError) Error() string {
	if e.Receipt.GetStatus() == sessionv1.Receipt_STATUS_UNKNOWN {
		return "the outcome is unknown: " + e.Receipt.GetMessage()
	}
	return "refused: " + e.Receipt.GetMessage()
}

func receiptError(receipt *sessionv1.Receipt) error {
	if status := receipt.GetStatus(); status == sessionv1.Receipt_STATUS_QUEUED || status == sessionv1.Receipt_STATUS_APPLIED {
		return nil
	}
	return &ReceiptError{receipt}
}

// Digest returns the hash that binds an answer to the request as it was shown.
func Digest(request *sessionv1.Request) []byte { return rules.Digest(request) }

// OptionOf returns a request's first option of a kind, or nil.
func OptionOf(request *sessionv1.Request, kind sessionv1.Option_Kind) *sessionv1.Option {
	return rules.OptionOf(request.GetOptions(), kind)
}

// Submit sends a command, after those submitted before it, and keeps sending it
// until the host answers. It takes ownership of the command, and fills in all but
// the body.
func (v *Viewer) Submit(command *sessionv1.Command) (*Pending, error) {
	if v.Role() == relayv1.Role_ROLE_VIEW || v.remote.controlKey == nil {
		return nil, ErrViewerOnly
	}
	v.mu.Lock()
	command.SeenSeq, command.RunId = v.seen, cmp.Or(command.GetRunId(), v.state.GetState().GetRunId())
	v.mu.Unlock()
	return v.outbox.add(command)
}

// Prompt says something to the agent, and returns once the host has accepted it.
func (v *Viewer) Prompt(ctx context.Context, text string) (*sessionv1.Receipt, error) {
	pending, err := v.Submit(&sessionv1.Command{Body: &sessionv1.Command_Prompt{Prompt: &sessionv1.SendPrompt{Text: text}}})
	if err != nil {
		return nil, err
	}
	return pending.Accepted(ctx)
}

// Answer decides a request, and returns once the agent has the decision. message
// tells the agent why, if the option denies.
func (v *Viewer) Answer(ctx context.Context, request *sessionv1.Request, optionID, message string) (*sessionv1.Receipt, error) {
	answer := &sessionv1.Answer{RequestId: request.GetId(), OptionId: optionID, Digest: Digest(request), Message: message}
	return v.Do(ctx, &sessionv1.Command{Body: &sessionv1.Command_Answer{Answer: answer}})
}

// Interrupt ends the turn that this viewer last heard of.
func (v *Viewer) Interrupt(ctx context.Context) (*sessionv1.Receipt, error) {
	return v.Do(ctx, &sessionv1.Command{Body: &sessionv1.Command_Interrupt{Interrupt: &sessionv1.Interrupt{Turn: v.State().GetTurn()}}})
}

// Do submits a command and waits for its final receipt.
func (v *Viewer) Do(ctx context.Context, command *sessionv1.Command) (*sessionv1.Receipt, error) {
	pending, err := v.Submit(command)
	if err != nil {
		return nil, err
	}
	return pending.Settled(ctx)
}

// SenderID returns the id that the log names as the sender of this viewer's commands.
func (v *Viewer) SenderID() string { return cmp.Or(v.remote.LinkID(), v.remote.sender.GetId()) }

// Menu asks what the agent offers.
func (v *Viewer) Menu(ctx context.Context) (*sessionv1.Menu, error) {
	reply, err := v.ask(ctx, &sessionv1.Command{Body: &sessionv1.Command_Initialize{Initialize: &sessionv1.Initialize{}}})
	return reply.GetMenu(), err
}

// Whole fetches an event that was shortened.
func (v *Viewer) Whole(ctx context.Context, seq uint64) (*sessionv1.Event, error) {
	body, err := v.askInChunks(ctx, func(offset uint64) *sessionv1.Command {
		return &sessionv1.Command{Body: &sessionv1.Command_WholeEvent{WholeEvent: &sessionv1.WholeEvent{Seq: seq, Offset: offset}}}
	})
	if err != nil {
		return nil, err
	}
	event := &sessionv1.Event{}
	return event, proto.Unmarshal(body, event)
}

// Diff fetches the working tree's uncommitted changes.
func (v *Viewer) Diff(ctx context.Context) (string, error) {
	diff, err := v.askInChunks(ctx, func(offset uint64) *sessionv1.Command {
		return &sessionv1.Command{Body: &sessionv1.Command_WorkingDiff{WorkingDiff: &sessionv1.WorkingDiff{Offset: offset}}}
	})
	return string(diff), err
}

func (v *Viewer) askInChunks(ctx context.Context, queryAt func(offset uint64) *sessionv1.Command) ([]byte, error) {
	var whole []byte
	for {
		reply, err := v.ask(ctx, queryAt(uint64(len(whole))))
		if err != nil {
			return nil, err
		}
		chunk := reply.GetChunk()
		if whole = append(whole, chunk.GetData()...); uint64(len(whole)) >= chunk.GetTotal() || len(chunk.GetData()) == 0 {
			return whole, nil
		}
	}
}

func (v *Viewer) ask(ctx context.Context, query *sessionv1.Command) (*sessionv1.Reply, error) {
	pending, err := v.Submit(query)
	if err != nil {
		return nil, err
	}
	if _, err := pending.Settled(ctx); err != nil {
		v.outbox.fail(pending, err)
		return nil, err
	}
	return pending.reply, nil
}
