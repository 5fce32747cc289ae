package client

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
	"uuid"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/client/internal/rules"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/client/internal/wake"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A command with no receipt is sent again after these times, doubling from the
// first to the last, for as long as the host is online.
const (
	firstResend = time.Second
	lastResend  = 15 * time.Second
)

// envelopeRoom is what a command leaves of its limit for the envelope, which a
// relay counts too.
const envelopeRoom = 1 << 10

// A Pending is a command on its way.
type Pending struct {
	// ID is the command's id, by which the log's events name it.
	ID string

	outbox *outbox
	made   time.Time
	query  bool

	// Under the outbox's lock.
	command  *sessionv1.Command
	sealed   *relayv1.Sealed
	sentAt   time.Time // zero if it is to be sent now
	patience time.Duration
	heard    bool // the host has it, so there is no need to send it again
	receipt  *sessionv1.Receipt
	reply    *sessionv1.Reply
	err      error
	settled  bool
}

// Accepted waits for the command's first receipt.
func (p *Pending) Accepted(ctx context.Context) (*sessionv1.Receipt, error) {
	return p.await(ctx, func() bool { return p.receipt != nil || p.settled })
}

// Settled waits for the command's final receipt.
func (p *Pending) Settled(ctx context.Context) (*sessionv1.Receipt, error) {
	return p.await(ctx, func() bool { return p.settled })
}

func (p *Pending) await(ctx context.Context, done func() bool) (receipt *sessionv1.Receipt, err error) {
	waitErr := p.outbox.changed.Until(ctx, func() bool {
		p.outbox.mu.Lock()
		defer p.outbox.mu.Unlock()
		receipt, err = p.receipt, p.err
		return done()
	})
	if waitErr != nil {
		return nil, waitErr
	}
	return receipt, err
}

// An outbox holds a viewer's commands until each has its final receipt.
type outbox struct {
	remote   *Remote
	viewerID string
	changed  wake.Signal

	mu         sync.Mutex
	sender     *relayv1.Sender // the remote's, until the device signs in again
	key        *seal.Key
	pending    []*Pending // oldest first
	hostOnline bool
	closed     error
}

func (o *outbox) add(command *sessionv1.Command) (*Pending, error) {
	p := &Pending{ID: uuid.New().String(), outbox: o, made: time.Now(), query: rules.IsQuery(command), command: command, patience: firstResend}
	defer o.changed.Notify()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed != nil {
		return nil, o.closed
	}
	command.Id, command.PreviousId = "", ""
	size := 0
	for _, earlier := range o.pending {
		size += len(earlier.sealed.GetPayload())
		if !earlier.heard && !earlier.query && !p.query {
			command.PreviousId = earlier.ID
		}
	}
	switch o.seal(p); {
	case len(p.sealed.GetPayload()) > limits.Command-envelopeRoom:
		return nil, rules.TooLarge()
	case size > limits.Inbox:
		return nil, fmt.Errorf("more than %d MiB of commands are already waiting for the host", limits.Inbox>>20)
	}
	o.pending = append(o.pending, p)
	return p, nil
}

func (o *outbox) seal(p *Pending) {
	p.sealed = o.key.Seal(seal.Command(p.ID), fit.Marshal(p.command))
}

// speakAs follows a device that has signed in again, and so has a new id: the
// relay takes its commands only under that id.
func (o *outbox) speakAs(id string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sender == nil || o.sender.GetId() == id {
		return nil
	}
	account, err := o.remote.client.accountOf(o.remote.id)
	if err != nil {
		return err
	}
	o.sender = &relayv1.Sender{Id: id, Role: o.sender.GetRole(), Name: o.sender.GetName()}
	o.key = account.ControlKey(o.remote.id, o.sender)
	for _, p := range o.pending {
		o.seal(p)
	}
	return nil
}

// pump sends what is due, one at a time and in order, until ctx ends.
func (o *outbox) pump(ctx context.Context, api relayv1.RelayServiceClient) {
	policy := conn.NewBackOff()
	for {
		changed := o.changed.Next()
		p, envelope, wait := o.due()
		if p == nil {
			select {
			case <-changed:
			case <-time.After(wait):
			case <-ctx.Done():
				return
			}
			continue
		}
		_, err := api.Send(ctx, &relayv1.SendRequest{SessionId: o.remote.id, Command: envelope})
		switch {
		case err == nil:
			policy.Reset()
			o.update(p.ID, func(p *Pending) {
				if !p.sentAt.IsZero() {
					p.patience = min(2*p.patience, lastResend)
				}
				p.sentAt = time.Now()
			})
		case conn.IsFinal(err):
			o.fail(p, relayv1.RefusalOf(err))
		case conn.TooLargeForProxy(err):
			o.fail(p, relayv1.Refuse(relayv1.Refusal_REASON_TOO_LARGE,
				"a proxy in front of the relay refused this as too large; send less, or raise the proxy's limit"))
		case !conn.Pause(ctx, policy, err):
			return
		}
	}
}

// due returns the oldest command to send now, or else how long to wait. Nothing
// is sent twice to an offline host, whose inbox would only fill up.
func (o *outbox) due() (*Pending, *relayv1.Command, time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	wait := time.Hour
	for _, p := range o.pending {
		if p.heard || !p.sentAt.IsZero() && !o.hostOnline {
			continue
		}
		if left := p.patience - time.Since(p.sentAt); left > 0 {
			wait = min(wait, left)
			continue
		}
		// Wall-clock time too, since the monotonic clock stops while a laptop sleeps.
		age := max(time.Since(p.made), time.Since(p.made.Round(0)))
		return p, &relayv1.Command{Id: p.ID, Sender: o.sender, Sealed: p.sealed, ViewerId: o.viewerID, AgeMs: uint64(age.Milliseconds())}, 0
	}
	return nil, nil, wait
}

func (o *outbox) setHostOnline(online bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.hostOnline != online {
		o.hostOnline = online
		o.changed.Notify()
	}
}

// askAgain is for after a reset, which may have skipped receipts. A repeated
// command gets its receipt as a reply.
func (o *outbox) askAgain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.pending {
		p.heard, p.sentAt = false, time.Time{}
	}
}

func (o *outbox) receiveReceipt(receipt *sessionv1.Receipt) {
	o.update(receipt.GetCommandId(), func(p *Pending) {
		p.receipt, p.heard = receipt, true
		p.settled, p.err = receipt.GetStatus() != sessionv1.Receipt_STATUS_QUEUED, receiptError(receipt)
		if receipt.GetReason() == sessionv1.Receipt_REASON_FORGOTTEN {
			o.unchain(p)
		}
	})
}

func (o *outbox) receiveReply(envelope *relayv1.Reply) {
	id, reply := envelope.GetCommandId(), &sessionv1.Reply{}
	o.mu.Lock()
	key := o.key
	o.mu.Unlock()
	if key == nil || openInto(reply, key, seal.Reply(id), envelope.GetSealed()) != nil {
		return
	}
	if receipt := reply.GetReceipt(); receipt != nil {
		receipt.CommandId = id
		o.receiveReceipt(receipt)
		return
	}
	o.update(id, func(p *Pending) { p.reply, p.settled = reply, true })
}

func (o *outbox) fail(p *Pending, err error) {
	o.update(p.ID, func(p *Pending) {
		p.err, p.settled = err, true
		o.unchain(p)
	})
}

// unchain frees the command that follows one which the host will never accept.
func (o *outbox) unchain(gone *Pending) {
	for _, p := range o.pending {
		if p.command.GetPreviousId() == gone.ID {
			p.command.PreviousId, p.sentAt = gone.command.GetPreviousId(), time.Time{}
			o.seal(p)
		}
	}
}

// update edits the command with this id, if it is one of ours and not settled.
func (o *outbox) update(id string, edit func(*Pending)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := slices.IndexFunc(o.pending, func(p *Pending) bool { return p.ID == id })
	if at < 0 {
		return
	}
	if edit(o.pending[at]); o.pending[at].settled {
		o.pending = slices.Delete(o.pending, at, at+1)
	}
	o.changed.Notify()
}

func (o *outbox) close(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.pending {
		p.err, p.settled = err, true
	}
	o.pending, o.closed = nil, err
	o.changed.Notify()
}
