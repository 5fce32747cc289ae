package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/rules"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/client/internal/wake"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// flushPatience is how long an ended session waits for a relay that is taking
// none of its events.
const flushPatience = 5 * time.Second

var errResend = errors.New("it has lost events, and is being refilled")

// An uplink keeps the relay's copy of a session equal to the journal, over one
// connection after another.
type uplink struct {
	client  *Client
	journal *journal.Journal
	output  *wake.Signal // the journal's, and the session's
	session *Session     // nil if the uplink only uploads
	status  *statusBoard

	// Set by address, between connections.
	account seal.Account
	readKey *seal.Key
	relay   *conn.Relay

	epoch    *relayv1.Epoch
	runStart uint64
	accepted bool // the relay has welcomed this run

	stored   atomic.Uint64 // the last number that the relay is known to hold
	flushing atomic.Bool   // somebody waits for stored to rise
	leaving  atomic.Bool
	stopped  atomic.Bool
	progress wake.Signal
}

func (c *Client) openUplink(id string, output *wake.Signal, status *statusBoard, edit func(*journal.Meta)) (*uplink, error) {
	u := &uplink{client: c, output: output, status: status}
	err := u.address(id)
	if err != nil {
		return nil, err
	}
	if u.journal, err = journal.Open(c.journalDir(id), output, edit); err != nil {
		return nil, fmt.Errorf("cannot open the journal of session %s: %w", id, err)
	}
	u.epoch = &relayv1.Epoch{Run: u.journal.Meta().Run, RunId: uuid.New().String()}
	u.runStart, status.session = u.journal.Synced(), id
	return u, nil
}

// address points the uplink at a session.
func (u *uplink) address(id string) (err error) {
	if u.account, err = u.client.accountOf(id); err != nil {
		return err
	}
	u.readKey = u.account.ReadKey(id)
	u.relay, err = u.client.deviceRelay(id, u.account.Claim(id))
	return err
}

// run relays until ctx ends or the relay refuses for good. An uplink that only
// uploads returns nil once it has.
func (u *uplink) run(ctx context.Context) error {
	defer u.progress.Notify()
	defer u.stopped.Store(true)
	for {
		u.relay.AwaitLogin.Store(u.session != nil)
		err := u.relay.Stream(ctx, u.broke, u.connection)
		if err == nil || ctx.Err() != nil {
			return err
		}
		// A run that was never let in is not the one that was replaced: its journal is an old copy.
		outdated := conn.Because(err, relayv1.Refusal_REASON_DIVERGED) || conn.Because(err, relayv1.Refusal_REASON_SUPERSEDED) && !u.accepted
		if outdated && u.session != nil {
			err = u.startOver()
		}
		if err != nil {
			u.broke(fmt.Errorf("relaying has stopped, and the agent goes on: %w", err))
			return err
		}
	}
}

// startOver goes on as a new session with the same history.
func (u *uplink) startOver() error {
	old := u.journal.Meta().Session
	account, err := u.client.currentAccount()
	if err != nil {
		return err
	}
	id := account.NewSession()
	if err := u.journal.Rename(id); err != nil {
		return err
	}
	u.accepted = false
	u.stored.Store(0)
	u.session.change(func(r *rules.Session) {
		r.Notice(sessionv1.Notice_LEVEL_WARNING, fmt.Sprintf(
			"The relay's copy of session %s differs from this journal, which may have been restored or copied. This goes on as session %s.", old, id))
	})
	u.status.update(func() { u.status.session = id })
	return u.address(id)
}

func (u *uplink) broke(err error) {
	u.setAudience(nil)
	u.status.update(func() { u.status.connected, u.status.relay = false, err })
}

func (u *uplink) setAudience(audience *relayv1.Audience) {
	if u.session != nil {
		u.session.setAudience(audience)
	}
	u.status.update(func() { u.status.audience = audience })
}

func (u *uplink) setStored(seq uint64) {
	u.stored.Store(seq)
	u.progress.Notify()
}

// awaitStored reports whether the relay came to hold the events up to head. It
// waits for a disk that is only slow, then for as long as the relay keeps taking them.
func (u *uplink) awaitStored(head uint64) bool {
	_ = u.output.Until(context.Background(), func() bool { return u.journal.Synced() >= head || u.journal.Fault() != nil }) // It fails only if the context ends.
	u.flushing.Store(true)
	u.output.Notify()
	for best := uint64(0); best < head; best = u.stored.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), flushPatience)
		err := u.progress.Until(ctx, func() bool { return u.stored.Load() > best || u.stopped.Load() })
		cancel()
		if err != nil || u.stored.Load() <= best {
			return false
		}
	}
	return true
}

// hangUp closes the stream in good order, so that the relay shows the host as
// offline at once.
func (u *uplink) hangUp() {
	u.leaving.Store(true)
	u.output.Notify()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = u.progress.Until(ctx, u.stopped.Load) // Otherwise the relay notices by itself.
}

// connection opens one stream, checks that the relay's log is a start of the
// journal, and carries on from its end.
func (u *uplink) connection(ctx context.Context, c *conn.Conn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.API.Host(ctx)
	if err != nil {
		return err
	}
	u.epoch = &relayv1.Epoch{Run: u.epoch.GetRun(), RunId: u.epoch.GetRunId(), Attempt: u.epoch.GetAttempt() + 1}
	hello := &relayv1.HostHello{
		Protocol: &relayv1.Protocol{Version: relayv1.Version}, SessionId: u.relay.Session,
		Epoch: u.epoch, RunStartSeq: u.runStart, UploadOnly: u.session == nil,
	}
	// After EOF from Send, the reason comes from Recv.
	if err := stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Hello{Hello: hello}}); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	first, err := conn.Receive(c, stream.Recv)
	if err != nil {
		return err
	}
	welcome := first.GetWelcome()
	if welcome == nil {
		return errors.New("it did not answer as a relay does")
	}
	if err := u.checkHead(welcome.GetHead()); err != nil {
		return err
	}
	u.accepted = true
	u.setStored(welcome.GetHead().GetSeq())
	u.status.update(func() { u.status.connected, u.status.relay = true, nil })
	return newHostStream(u, c, stream, welcome).run(ctx, cancel)
}

func (u *uplink) checkHead(head *relayv1.Cursor) error {
	diverged := relayv1.Refuse(relayv1.Refusal_REASON_DIVERGED, "the relay's copy of the session differs from this journal")
	if head.GetSeq() == 0 {
		return nil
	}
	if head.GetSeq() > u.journal.Synced() {
		return diverged
	}
	entry, err := u.journal.Entry(head.GetSeq())
	if err != nil {
		return conn.Final(err)
	}
	if !bytes.Equal(entry.ID[:], head.GetId()) {
		return diverged
	}
	return nil
}
