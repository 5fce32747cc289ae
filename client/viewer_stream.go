package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/drafts"
	"github.com/perch/perch/client/internal/seal"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// ErrClosed is the error of a viewer that was closed while all was well.
var ErrClosed = errors.New("the viewer is closed")

func (v *Viewer) run(ctx context.Context) {
	v.err = v.remote.relay.Stream(ctx, v.broke, v.connection)
	if ctx.Err() != nil && v.link.Connected {
		v.err = ErrClosed
	}
	v.outbox.close(v.err)
	close(v.done)
	v.changed.Notify()
}

func (v *Viewer) broke(err error) {
	if relayv1.RefusalOf(err).GetAction() != relayv1.Refusal_ACTION_RESET {
		v.setLink(LinkStatus{Problem: err})
		return
	}
	v.cursor, v.ends = nil, drafts.Ends{}
	v.outbox.askAgain()
	v.deliver(Update{Reset: err})
}

// connection opens one stream at the cursor, and reads it until it fails.
func (v *Viewer) connection(ctx context.Context, c *conn.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	var sender sync.WaitGroup
	defer sender.Wait()
	defer cancel()
	if err := v.outbox.speakAs(c.Sender.GetId()); err != nil {
		return err
	}
	stream, err := c.API.Watch(ctx, v.watchRequest())
	if err != nil {
		return err
	}
	for {
		frame, err := conn.Receive(c, stream.Recv)
		if err != nil {
			return err
		}
		switch notice := frame.GetNotice().(type) {
		case nil:
			err = v.receiveEvents(frame.GetEvents())
		case *relayv1.WatchResponse_Opened:
			c.Opened(notice.Opened.GetHeartbeatMs())
			if err = v.receiveOpened(notice.Opened, c.Sender.GetRole()); err == nil {
				sender.Go(func() { v.outbox.pump(ctx, c.API) })
			}
		case *relayv1.WatchResponse_Presence:
			v.setLink(LinkStatus{Connected: true, HostOnline: notice.Presence.GetHostOnline()})
		case *relayv1.WatchResponse_Draft:
			v.receiveDraft(notice.Draft)
		case *relayv1.WatchResponse_Reply:
			v.outbox.receiveReply(notice.Reply)
		}
		if err != nil {
			return err
		}
	}
}

func (v *Viewer) watchRequest() *relayv1.WatchRequest {
	request := &relayv1.WatchRequest{Protocol: &relayv1.Protocol{Version: relayv1.Version}, SessionId: v.remote.id, ViewerId: v.id}
	switch {
	case v.cursor != nil:
		request.Start = &relayv1.WatchRequest_After{After: v.cursor}
	case v.options.From > 0:
		request.Start = &relayv1.WatchRequest_FromSeq{FromSeq: v.options.From}
	default:
		request.Start = &relayv1.WatchRequest_Tail{Tail: uint32(max(v.options.Tail, 1))}
	}
	return request
}

func (v *Viewer) receiveOpened(frame *relayv1.Opened, role relayv1.Role) error {
	status := LinkStatus{Connected: true, HostOnline: frame.GetPresence().GetHostOnline()}
	if v.cursor != nil {
		v.setLink(status)
		return nil
	}
	opened := &Opened{Head: frame.GetHeadSeq(), First: max(frame.GetFirstSeq(), 1)}
	var err error
	if state := frame.GetSnapshot().GetState(); state != nil {
		opened.State, err = openEvent(v.remote.readKey, state)
	}
	if err == nil {
		opened.Pinned, err = openEvents(v.remote.readKey, frame.GetSnapshot().GetPinned())
	}
	if err != nil {
		return conn.Final(err)
	}
	if v.options.From > 0 {
		v.first = max(v.options.From, opened.First)
	}

	snapshot := slices.Clone(opened.Pinned)
	if opened.State != nil {
		snapshot = append(snapshot, opened.State)
	}
	slices.SortFunc(snapshot, func(a, b *sessionv1.Event) int { return cmp.Compare(a.GetSeq(), b.GetSeq()) })
	v.mu.Lock()
	v.opened, v.role, v.caughtUp = opened, role, opened.Head == 0
	v.state, v.requests, v.latest, v.seen = nil, nil, 0, 0
	for _, event := range snapshot {
		v.note(event)
	}
	v.mu.Unlock()
	v.setLink(status, Update{Opened: opened})
	return nil
}

func (v *Viewer) receiveEvents(envelopes []*relayv1.Event) error {
	if len(envelopes) == 0 {
		return nil
	}
	next := v.cursor.GetSeq() + 1
	if v.cursor == nil {
		next = cmp.Or(v.first, envelopes[0].GetSeq())
	}
	for i, envelope := range envelopes {
		if envelope.GetSeq() != next+uint64(i) {
			return errors.New("it sent events out of order")
		}
	}
	events, err := openEvents(v.remote.readKey, envelopes)
	if err != nil {
		return conn.Final(err)
	}
	last := envelopes[len(envelopes)-1]
	v.cursor = &relayv1.Cursor{Seq: last.GetSeq(), Id: last.GetId()}

	updates := make([]Update, len(events))
	v.mu.Lock()
	for i, event := range events {
		v.note(event)
		v.ends.Note(event)
		updates[i].Event = event
	}
	v.caughtUp = v.opened != nil && last.GetSeq() >= v.opened.Head
	v.mu.Unlock()
	v.deliver(updates...)
	// Last, so that whoever waits for a receipt finds its event already delivered.
	for _, event := range events {
		if receipt := event.GetReceipt(); receipt != nil {
			v.outbox.receiveReceipt(receipt)
		}
	}
	return nil
}

func (v *Viewer) receiveDraft(envelope *relayv1.Draft) {
	piece := drafts.Piece{After: envelope.GetAfterSeq(), Draft: &sessionv1.Draft{}}
	if openInto(piece.Draft, v.remote.readKey, seal.Draft(piece.After), envelope.GetSealed()) == nil && !v.ends.Overtook(piece) {
		v.deliver(Update{Draft: piece.Draft})
	}
}

// setLink delivers the status if it has changed, or after other updates.
func (v *Viewer) setLink(status LinkStatus, updates ...Update) {
	v.mu.Lock()
	was := v.link
	v.link = status
	v.mu.Unlock()
	v.outbox.setHostOnline(status.HostOnline)
	if len(updates) > 0 || status.Connected != was.Connected || status.HostOnline != was.HostOnline || errorText(status.Problem) != errorText(was.Problem) {
		updates = append(updates, Update{Link: &status})
	}
	v.deliver(updates...)
}

func (v *Viewer) deliver(updates ...Update) {
	v.changed.Notify()
	if v.options.OnUpdate == nil || len(updates) == 0 {
		return
	}
	for _, update := range updates {
		v.options.OnUpdate(update)
	}
	v.options.OnUpdate(Update{Drained: true})
}
