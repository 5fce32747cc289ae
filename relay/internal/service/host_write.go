package service

import (
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/push"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

// retentionSlack says that a log may pass its size by a 64th before it is trimmed.
const retentionSlack = 64

// write acts on the host's requests in order. Whatever has queued behind one
// call to the store goes into the next.
func (h *hostStream) write() error {
	for {
		requests, err := h.backlog.take(h.ctx)
		busy := h.load.note(h, len(requests))
		for err == nil && len(requests) > 0 {
			var n int
			n, err = h.writeRun(requests, busy)
			requests, err = requests[n:], h.unfence(err)
		}
		if err != nil {
			return err
		}
	}
}

// writeRun acts on the first request and those that can share its call, and
// returns how many that was.
func (h *hostStream) writeRun(requests []request, busy bool) (int, error) {
	// Only the last call may wait, so that no request waits more than once.
	leaseFor := func(n int) store.Lease {
		lease := h.lease
		lease.Unhurried = busy && n == len(requests)
		return lease
	}
	first := requests[0]
	if first.err != nil {
		return 1, first.err
	}
	if first.append != nil {
		merged, n := mergeAppends(requests)
		return n, h.append(leaseFor(n), merged)
	}
	switch body := first.other.GetBody().(type) {
	case *relayv1.HostRequest_Draft, *relayv1.HostRequest_Reply:
		messages, err := liveMessages(requests)
		if err != nil {
			return 1, err
		}
		return len(messages), h.Store.Publish(h.ctx, leaseFor(len(messages)), messages)
	case *relayv1.HostRequest_Heartbeat:
		return 1, h.heartbeat(body.Heartbeat.GetHead())
	case *relayv1.HostRequest_Taken:
		return 1, h.take(body.Taken.GetDeliveryIds())
	case *relayv1.HostRequest_Push:
		return 1, h.notify(body.Push.GetSealed())
	case *relayv1.HostRequest_Hello:
		return 1, invalid("a host says hello once")
	default:
		// A later version may send what this one does not know.
		return 1, nil
	}
}

func mergeAppends(requests []request) (wire.Append, int) {
	merged := *requests[0].append
	batches := append(make([]wire.Batch, 0, len(requests)), merged.Batch)
	for _, r := range requests[1:] {
		if r.append == nil || r.append.Base != nil {
			break
		}
		batches = append(batches, r.append.Batch)
	}
	var n int
	merged.Batch, n = wire.Join(batches, limits.Batch)
	for _, r := range requests[:n] {
		merged.Plain = merged.Plain && r.append.Plain
	}
	return merged, n
}

// append stores a batch. Most only extend the log, and get no answer. The full way
// also trims the log, and stands in for a heartbeat that is late because it is
// queued behind a long refill.
func (h *hostStream) append(lease store.Lease, a wire.Append) error {
	if h.lost.Load() {
		return nil
	}
	start := time.Now()
	h.extended += int64(len(a.Data))
	if a.Plain && h.wroteHead && start.Sub(h.confirmed) < h.Heartbeat*9/8 && h.extended < h.RetentionBytes/retentionSlack {
		if stored, err := h.Store.Extend(h.ctx, lease, a.Batch); err != nil {
			return err
		} else if stored {
			h.countStored(a.Batch, start)
			return nil
		}
	}
	session, err := h.Store.Append(h.ctx, lease, a)
	if err != nil {
		return err
	}
	if session.Head == a.Last {
		h.countStored(a.Batch, start)
	}
	h.wroteHead, h.extended = session.Writer == h.lease.Epoch.RunID, 0
	if repeated, rest := a.Split(session.Head.Seq); repeated.Len() > 0 && rest.Len() > 0 && rest.Prev == session.Head {
		return h.append(lease, wire.Append{Batch: rest})
	}
	return h.confirm(session, a.Last)
}

func (h *hostStream) countStored(b wire.Batch, start time.Time) {
	h.Metrics.AppendSeconds.Observe(time.Since(start).Seconds())
	h.Metrics.EventsStored.Add(float64(b.Len()))
	h.Metrics.BytesStored.Add(float64(len(b.Data)))
}

func (h *hostStream) heartbeat(head *relayv1.Cursor) error {
	cursor, err := wire.NewCursor(head.GetSeq(), head.GetId())
	if err != nil || h.lost.Load() {
		return err
	}
	session, err := h.Store.Touch(h.ctx, h.lease)
	if err != nil {
		return err
	}
	return h.confirm(session, cursor)
}

// confirm tells the host whether the log has an event.
func (h *hostStream) confirm(session store.Session, event wire.Cursor) error {
	stored, err := store.CursorAt(h.ctx, h.Store, h.lease.Session, session, event.Seq)
	if err != nil {
		return err
	}
	if stored != event {
		return h.resend(session)
	}
	h.confirmed = time.Now()
	return h.send(&relayv1.HostResponse{Body: &relayv1.HostResponse_Stored{Stored: &relayv1.Stored{Seq: event.Seq}}})
}

// liveMessages returns the drafts and replies at the start of requests.
func liveMessages(requests []request) ([]store.Message, error) {
	const mostAtOnce = 256
	var messages []store.Message
	for _, r := range requests[:min(len(requests), mostAtOnce)] {
		var m store.Message
		var frame relayv1.WatchResponse
		var size int
		if draft := r.other.GetDraft(); draft != nil {
			m, size = store.Message{Kind: store.Draft, After: draft.GetAfterSeq()}, proto.Size(draft)
			frame.Notice = &relayv1.WatchResponse_Draft{Draft: draft}
		} else if reply := r.other.GetReply(); reply != nil {
			m, size = store.Message{Kind: store.Reply, Viewer: reply.GetViewerId()}, proto.Size(reply)
			frame.Notice = &relayv1.WatchResponse_Reply{Reply: reply}
		} else {
			break
		}
		if size > limits.Event {
			return nil, relayv1.TooLarge("a draft or reply", size, limits.Event)
		}
		m.Frame = wire.Marshal(&frame)
		messages = append(messages, m)
	}
	return messages, nil
}

func (h *hostStream) take(deliveryIDs []string) error {
	deliveries := make([]uint64, len(deliveryIDs))
	for i, text := range deliveryIDs {
		var err error
		if deliveries[i], err = strconv.ParseUint(text, 10, 64); err != nil {
			return invalid("a host takes commands by the ids of their deliveries")
		}
	}
	return h.Store.Take(h.ctx, h.lease, deliveries)
}

// notify pushes to the owner's devices, unless one of them has the session in view.
func (h *hostStream) notify(sealed *relayv1.Sealed) error {
	audience, _, err := h.countAudience(h.ctx, h.lease.Session)
	switch {
	case err != nil:
	case audience.GetOwnerLooking():
		h.Metrics.Pushed("looking")
	case len(sealed.GetPayload()) > push.MaxSealed || h.rates.pushes.Allow(h.lease.Owner) != nil:
		h.Metrics.Pushed("dropped")
	default:
		h.Push.Notify(h.lease.Owner, &relayv1.PushMessage{SessionId: h.lease.Session, Sealed: sealed})
	}
	return err
}
