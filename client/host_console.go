package client

import (
	"cmp"
	"context"
	"errors"
	"time"
	"uuid"

	"github.com/perch/perch/client/internal/drafts"
	"github.com/perch/perch/client/internal/rules"
	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Follow passes on the session's events from a number on, and its drafts, with no
// relay in between. Zero means this run's first event. It returns after the last
// event, and Wait waits for that.
func (h *Host) Follow(ctx context.Context, from uint64, onUpdate func(Update)) error {
	h.followers.RLock()
	defer h.followers.RUnlock()
	if h.closed {
		return nil
	}
	s := h.session
	var reader drafts.Reader
	for next := cmp.Or(from, s.runStart+1); ; {
		changed := s.output.Next()
		entries, err := s.journal.Read(next, limits.Batch)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			event, err := decodeEntry(entry)
			if err != nil {
				return err
			}
			onUpdate(Update{Event: event})
			next++
		}
		for _, piece := range s.draftsFor(&reader, next-1) {
			onUpdate(Update{Draft: piece.Draft})
		}
		onUpdate(Update{Drained: true})
		if head, ended := s.progress(); ended && (next > head || len(entries) == 0 && s.journal.Fault() != nil) {
			return nil
		}
		if len(entries) == 0 {
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// Do gives a command as the owner at the host's own keyboard, with no relay in
// between, and returns its first receipt; the final one is in the log.
func (h *Host) Do(_ context.Context, command *sessionv1.Command) (*sessionv1.Receipt, error) {
	if rules.IsQuery(command) {
		return nil, errors.New("a query has no receipt")
	}
	device, err := h.client.home.Device()
	if err != nil {
		return nil, err
	}
	command.Id, command.PreviousId = uuid.New().String(), ""
	order := rules.Order{Command: command, Sender: device.Sender(), Arrived: time.Now()}
	var receipt *sessionv1.Receipt
	h.session.awaitHistory()
	h.session.change(func(r *rules.Session) { receipt = r.ReceiveLocal(order) })
	return receipt, receiptError(receipt)
}

// Menu returns what the agent offers.
func (h *Host) Menu(context.Context) (*sessionv1.Menu, error) { return h.session.offered(), nil }

// Whole returns an event as it was before any shortening or masking.
func (h *Host) Whole(_ context.Context, seq uint64) (*sessionv1.Event, error) {
	return readWhole(h.session.journal, seq)
}

// SetPaused pauses the session, or lets it go on. Nothing that the agent does
// during a pause is ever numbered, stored or sent. The change holds even if there
// is an error, which says that other sessions cannot know of the pause yet.
func (h *Host) SetPaused(paused bool) error {
	h.session.setPaused(paused)
	return h.session.pauseMarks.save()
}

// Paused reports whether the session is paused.
func (h *Host) Paused() bool { return h.session.Paused() }
