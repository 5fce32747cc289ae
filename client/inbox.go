package client

import (
	"slices"
	"sync"
	"time"

	"github.com/perch/perch/client/internal/fit"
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
	// reply waits too, since it may repeat a receipt that is not on disk yet.
	reply *relayv1.Reply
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

	s.awaitHistory()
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
	if left {
		return
	}
	done := handled{deliveryID: delivery.GetId(), after: head}
	if private != nil {
		done.reply = in.sealReply(asked, &sessionv1.Reply{Body: &sessionv1.Reply_Receipt{Receipt: private}})
	}
	in.mu.Lock()
	in.handled = append(in.handled, done)
	in.mu.Unlock()
	s.output.Notify()
}

// taken returns, once, the deliveries whose receipts are among the events sent,
// and lets their replies go.
func (in *inbox) taken(sent uint64) (ids []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.handled = slices.DeleteFunc(in.handled, func(h handled) bool {
		if h.after > sent {
			return false
		}
		if ids = append(ids, h.deliveryID); h.reply != nil {
			offer(in.replies, h.reply)
		}
		return true
	})
	return ids
}

func (in *inbox) sealReply(to query, reply *sessionv1.Reply) *relayv1.Reply {
	id := to.order.GetId()
	sealed := in.account.ControlKey(in.sessionID, to.order.Sender).Seal(seal.Reply(id), fit.Marshal(reply))
	return &relayv1.Reply{ViewerId: to.viewerID, CommandId: id, Sealed: sealed}
}

// offer sends on a channel if it has room.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
