package client

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/drafts"
	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// restateEvery spaces out restated drafts, so that a stream of joiners adds no load.
const restateEvery = 500 * time.Millisecond

// liveBatch keeps a batch, once sealed, within gRPC's 32 KiB buffers. Its next size
// is 1 MiB, and a few of those would double a busy host's heap.
const liveBatch = 24 << 10

// A hostStream is one connection of an uplink. It has one reader and one writer.
type hostStream struct {
	*uplink
	conn      *conn.Conn
	stream    relayv1.RelayService_HostClient
	heartbeat time.Duration
	retention uint64
	owed      uint64 // the journal's last number when the stream opened
	inbox     *inbox // nil if the uplink only uploads

	// The writer's.
	sent      *relayv1.Cursor
	batchSize int
	beaten    uint64 // the number in the last heartbeat
	drafts    drafts.Reader
	restated  time.Time

	// From the reader to the writer.
	mu      sync.Mutex
	watched bool
	joined  bool
}

func newHostStream(u *uplink, c *conn.Conn, stream relayv1.RelayService_HostClient, welcome *relayv1.Welcome) *hostStream {
	h := &hostStream{
		uplink: u, conn: c, stream: stream,
		heartbeat: c.Opened(welcome.GetHeartbeatMs()), retention: welcome.GetRetentionBytes(), sent: welcome.GetHead(), owed: u.journal.Synced(),
	}
	if u.session != nil {
		h.inbox = newInbox(u.session, u.account, u.relay.Session)
	}
	return h
}

func (h *hostStream) run(ctx context.Context, cancel context.CancelFunc) error {
	var tasks sync.WaitGroup
	var writeErr error
	tasks.Go(func() {
		// After EOF the reader has the reason.
		if err := h.write(ctx); err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
			writeErr = err
			cancel()
		}
	})
	if h.inbox != nil {
		tasks.Go(func() { h.inbox.answerQueries(ctx) })
	}
	err := h.read()
	cancel()
	tasks.Wait()
	if writeErr != nil {
		return writeErr
	}
	return err
}

func (h *hostStream) read() error {
	for h.session != nil || h.stored.Load() < h.journal.Synced() {
		response, err := conn.Receive(h.conn, h.stream.Recv)
		if err != nil && h.leaving.Load() {
			return nil
		} else if err != nil {
			return err
		}
		switch body := response.GetBody().(type) {
		case *relayv1.HostResponse_Stored:
			h.setStored(body.Stored.GetSeq())
		case *relayv1.HostResponse_Resend:
			return errResend
		case *relayv1.HostResponse_Delivery:
			if h.inbox != nil {
				h.noteRevoked(body.Delivery.GetRevokedId())
				h.inbox.take(body.Delivery)
			}
		case *relayv1.HostResponse_Audience:
			h.mu.Lock()
			h.watched, h.joined = body.Audience.GetViewers() > 0, h.joined || body.Audience.GetJoined()
			h.mu.Unlock()
			h.setAudience(body.Audience)
			h.output.Notify()
		}
	}
	return nil
}

func (h *hostStream) write(ctx context.Context) error {
	heartbeats := time.NewTicker(h.heartbeat)
	defer heartbeats.Stop()
	var replies <-chan *relayv1.Reply
	var notifications <-chan *sessionv1.Notification
	if h.inbox != nil {
		replies, notifications = h.inbox.replies, h.session.notifications
	}
	again := make(chan struct{})
	close(again)
	for {
		changed := h.output.Next()
		if err := h.sendEvents(); err != nil {
			return err
		}
		if h.sent.GetSeq() < h.journal.Synced() {
			changed = again
		}
		restate, err := h.sendDrafts()
		if err == nil {
			err = h.sendTaken()
		}
		// The relay confirms few appends, but every heartbeat.
		if err == nil && (h.session == nil || h.flushing.Load()) && h.beaten < h.sent.GetSeq() {
			err = h.sendHeartbeat()
		}
		if err == nil && h.leaving.Load() {
			return h.stream.CloseSend()
		}
		if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-restate:
		case reply := <-replies:
			err = h.stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Reply{Reply: reply}})
		case notification := <-notifications:
			push := &relayv1.Push{Sealed: h.readKey.Seal(seal.Push(), fit.Marshal(notification))}
			err = h.stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Push{Push: push}})
		case <-heartbeats.C:
			err = h.sendHeartbeat()
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

func (h *hostStream) sendHeartbeat() error {
	h.beaten = h.sent.GetSeq()
	return h.stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Heartbeat{Heartbeat: &relayv1.HostHeartbeat{Head: h.sent}}})
}

// sendEvents sends the next batch, if there is one.
func (h *hostStream) sendEvents() error {
	batch, err := h.nextBatch()
	if err != nil {
		return conn.Final(err)
	}
	if len(batch.GetEvents()) == 0 {
		return nil
	}
	last := batch.GetEvents()[len(batch.GetEvents())-1]
	h.sent = &relayv1.Cursor{Seq: last.GetSeq(), Id: last.GetId()}
	return h.stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Append{Append: batch}})
}

func (h *hostStream) nextBatch() (batch *relayv1.Append, err error) {
	batch = &relayv1.Append{PreviousId: h.sent.GetId()}
	from := h.sent.GetSeq() + 1
	// Only a refill skips what retention would drop. Once live, viewers get everything.
	if h.retention > 0 {
		if start := h.journal.TailStart(h.retention); start > from {
			if batch, err = baseAt(h.journal, h.readKey, start); err != nil {
				return nil, err
			}
			from = start
		}
		h.retention = 0
	}
	// Large batches halve a refill's cost. It starts small, so that a connection
	// that is slow and short-lived still gets somewhere.
	if h.batchSize = min(2*h.batchSize, limits.Batch); from > h.owed || h.batchSize == 0 {
		h.batchSize = liveBatch
	}
	entries, err := h.journal.Read(from, h.batchSize)
	if err != nil {
		return nil, err
	}
	batch.Events = make([]*relayv1.Event, len(entries))
	for i, entry := range entries {
		if batch.Events[i], err = sealEntry(h.readKey, entry); err != nil {
			return nil, err
		}
	}
	return batch, nil
}

// sendDrafts sends what is new in the drafts, if anybody is watching. It returns
// a timer if a restatement has to wait.
func (h *hostStream) sendDrafts() (restate <-chan time.Time, err error) {
	h.mu.Lock()
	watched := h.watched && h.session != nil
	if wait := restateEvery - time.Since(h.restated); h.joined && wait > 0 {
		restate = time.After(wait)
	} else if h.joined {
		h.joined, h.restated, h.drafts = false, time.Now(), drafts.Reader{}
	}
	h.mu.Unlock()
	if !watched {
		return nil, nil
	}
	for _, piece := range h.session.draftsFor(&h.drafts, h.sent.GetSeq()) {
		draft := &relayv1.Draft{AfterSeq: piece.After, Sealed: h.readKey.Seal(seal.Draft(piece.After), fit.Marshal(piece.Draft))}
		if err := h.stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Draft{Draft: draft}}); err != nil {
			return nil, err
		}
	}
	return restate, nil
}

func (h *hostStream) sendTaken() error {
	if h.inbox == nil {
		return nil
	}
	ids := h.inbox.taken(h.sent.GetSeq())
	if len(ids) == 0 {
		return nil
	}
	return h.stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Taken{Taken: &relayv1.Taken{DeliveryIds: ids}}})
}
