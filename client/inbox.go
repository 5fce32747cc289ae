package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/client/internal/gitinfo"
	"github.com/perch/perch/client/internal/redact"
	"github.com/perch/perch/client/internal/rules"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// waitingReplies bounds the queries and the replies that wait on one connection.
// More are dropped, and their askers ask again.
const waitingReplies = 32

// An inbox is the host's end of the commands on one connection.
type inbox struct {
	session   *Session
	account   seal.Account
	sessionID string
	queries   chan query
	replies   chan *relayv1.Reply

	// The last long answer, kept because it is asked for a chunk at a time.
	answerTo wholeKey
	answer   []byte

	mu      sync.Mutex
	handled []handled
}

type query struct {
	order    rules.Order
	viewerID string
}

// handled is a delivery that can leave the relay's inbox once an event has gone out.
type handled struct {
	deliveryID string
	after      uint64
}

// wholeKey names a long answer, so that nobody gets the rest of one that was for
// somebody with more rights.
type wholeKey struct {
	seq            uint64
	unmasked, diff bool
}

func newInbox(session *Session, account seal.Account, sessionID string) *inbox {
	return &inbox{
		session: session, account: account, sessionID: sessionID,
		queries: make(chan query, waitingReplies), replies: make(chan *relayv1.Reply, waitingReplies),
	}
}

// take unseals a delivery and puts it to the rules.
func (in *inbox) take(delivery *relayv1.Delivery) {
	s, envelope := in.session, delivery.GetCommand()
	order := rules.Order{
		Command: &sessionv1.Command{}, Sender: envelope.GetSender(), Arrived: time.Now(),
		Age: time.Duration(min(envelope.GetAgeMs(), uint64(2*limits.PromptLapse/time.Millisecond))) * time.Millisecond,
	}
	key := in.account.ControlKey(in.sessionID, order.Sender)
	err := openInto(order.Command, key, seal.Command(envelope.GetId()), envelope.GetSealed())
	order.Id = envelope.GetId()
	asked := query{order, envelope.GetViewerId()}

	s.awaitImport()
	var private *sessionv1.Receipt
	var head uint64
	var left bool
	s.change(func(r *rules.Session) {
		switch {
		case envelope == nil: // It only told of a revocation.
		case err != nil || !rules.IsCommandID(order.GetId()):
			s.unreadable++
		case !rules.IsQuery(order.Command):
			// What comes after the end stays in the inbox, for a continued session.
			private, left = r.Receive(order), r.Ended()
		default:
			if private = r.Forbid(order); private == nil {
				offer(in.queries, asked)
			}
		}
		head = r.Head()
	})
	// A receipt that is not on disk yet will be seen in the log when it is.
	if private != nil && (rules.IsQuery(order.Command) || s.journal.Synced() >= head) {
		in.reply(asked, &sessionv1.Reply{Body: &sessionv1.Reply_Receipt{Receipt: private}})
	}
	if !left {
		in.mu.Lock()
		in.handled = append(in.handled, handled{delivery.GetId(), head})
		in.mu.Unlock()
		s.output.Notify()
	}
}

// taken returns, once, the deliveries whose receipts are among the events sent.
func (in *inbox) taken(sent uint64) (ids []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.handled = slices.DeleteFunc(in.handled, func(h handled) bool {
		if h.after <= sent {
			ids = append(ids, h.deliveryID)
		}
		return h.after <= sent
	})
	return ids
}

func (in *inbox) reply(to query, reply *sessionv1.Reply) {
	id := to.order.GetId()
	sealed := in.account.ControlKey(in.sessionID, to.order.Sender).Seal(seal.Reply(id), fit.Marshal(reply))
	offer(in.replies, &relayv1.Reply{ViewerId: to.viewerID, CommandId: id, Sealed: sealed})
}

// answerQueries works apart from the commands, which a slow query must not delay.
func (in *inbox) answerQueries(ctx context.Context) {
	for {
		select {
		case asked := <-in.queries:
			reply, err := in.answerQuery(ctx, asked.order)
			if err != nil {
				reply = &sessionv1.Reply{Body: &sessionv1.Reply_Receipt{Receipt: &sessionv1.Receipt{
					CommandId: asked.order.GetId(), Status: sessionv1.Receipt_STATUS_REFUSED,
					Reason: sessionv1.Receipt_REASON_INVALID, Message: in.session.masker.Text(err.Error()),
				}}}
			}
			in.reply(asked, reply)
		case <-ctx.Done():
			return
		}
	}
}

func (in *inbox) answerQuery(ctx context.Context, order rules.Order) (*sessionv1.Reply, error) {
	switch body := order.GetBody().(type) {
	case *sessionv1.Command_WholeEvent:
		key := wholeKey{seq: body.WholeEvent.GetSeq(), unmasked: in.session.maySeeSecrets(order)}
		return in.chunk(key, body.WholeEvent.GetOffset(), func() ([]byte, error) {
			if key.unmasked {
				event, err := readWhole(in.session.journal, key.seq)
				return fit.Marshal(event), err
			}
			event, err := in.session.wholeMasked(key.seq)
			return fit.Marshal(event), err
		})
	case *sessionv1.Command_WorkingDiff:
		return in.chunk(wholeKey{diff: true}, body.WorkingDiff.GetOffset(), func() ([]byte, error) {
			if in.session.SSH() != "" {
				return nil, errors.New("the folder is on another machine, and its changes cannot be shown over ssh")
			}
			diff, err := gitinfo.Diff(ctx, in.session.folder)
			return []byte(in.session.masker.Text(diff)), err
		})
	}
	menu, _ := redact.Message(in.session.masker, in.session.offered())
	for len(fit.Marshal(menu)) > fit.MaxBody {
		menu.Commands, menu.Models = menu.GetCommands()[:len(menu.GetCommands())/2], menu.GetModels()[:len(menu.GetModels())/2]
		menu.PermissionModes = menu.GetPermissionModes()[:len(menu.GetPermissionModes())/2]
	}
	return &sessionv1.Reply{Body: &sessionv1.Reply_Menu{Menu: menu}}, nil
}

func (in *inbox) chunk(key wholeKey, offset uint64, whole func() ([]byte, error)) (_ *sessionv1.Reply, err error) {
	if offset == 0 || in.answer == nil || in.answerTo != key {
		in.answerTo = key
		if in.answer, err = whole(); err != nil {
			in.answer = nil
			return nil, err
		}
	}
	total := uint64(len(in.answer))
	from := min(offset, total)
	to := min(from+fit.MaxBody, total)
	chunk := &sessionv1.Chunk{Data: in.answer[from:to], Total: total}
	if to == total {
		in.answer = nil
	}
	return &sessionv1.Reply{Body: &sessionv1.Reply_Chunk{Chunk: chunk}}, nil
}

// offer sends on a channel if it has room.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
