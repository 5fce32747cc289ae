// Package store says what a relay keeps, and what its nodes tell each other.
//
// A store makes no decisions. It offers reads and conditional writes, and the
// rules that use them are written once, above it. Every write is safe to
// repeat, since a reply may be lost, and anything may be lost afterwards, in a
// failover or a wipe. Package storetest is the contract.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/wire"
)

// Format is the version of everything that a store writes.
const Format = 1

var (
	// ErrFenced means that the session's epoch is not the caller's.
	ErrFenced = errors.New("the session has another epoch")
	// ErrUnconfirmed means that a failover could still undo a write.
	ErrUnconfirmed = errors.New("no replica has confirmed the write")
	// ErrFull means that the disk or Redis has no room.
	ErrFull = errors.New("the store is full")
	// ErrInboxFull means that a session's inbox is at limits.Inbox or
	// limits.InboxCommands.
	ErrInboxFull = errors.New("the inbox is full")
	// ErrUnusable marks a fault that waiting will not mend.
	ErrUnusable = errors.New("the store cannot be used")
)

// CheckFormat refuses data that another version of Perch wrote.
func CheckFormat(found string) error {
	if found != fmt.Sprint(Format) {
		return fmt.Errorf("%w: its data is in format %q and this relay reads format %d; upgrade Perch", ErrUnusable, found, Format)
	}
	return nil
}

// Retention says how much of a session a store keeps.
type Retention struct {
	// Bytes bounds a log. The oldest entries go first, and the newest stays.
	Bytes int64
	// Time counts from the host's last sign of life. A live link extends it.
	Time time.Duration
}

// Store is everything that a relay node shares with the others.
type Store interface {
	Logs
	Inboxes
	Live
	Accounts
	Records
	// Check reports whether the store can be used now.
	Check(ctx context.Context) error
	Close() error
}

// Epoch says which host may write: see relayv1.Epoch.
type Epoch struct {
	Run, Attempt uint64
	RunID        string
}

// Lease is a host's hold on a session.
type Lease struct {
	Session, Owner string
	Epoch          Epoch
	// Online is how long a write under this lease shows the host as online.
	Online time.Duration
	// Unhurried lets Extend and Publish wait up to Tick, to share their cost with
	// other sessions.
	Unhurried bool
}

// Tick is the most that a busy node holds a host's message back.
const Tick = 5 * time.Millisecond

// Session describes a session. It is zero for one that the store does not hold.
type Session struct {
	Owner string
	Epoch Epoch
	// Writer is the id of the run that stored the head.
	Writer string
	Head   wire.Cursor
	// First is the oldest number kept, or zero in an empty log.
	First uint64
	// Updated is when the session was made or last grew.
	Updated time.Time
	// Online is how much longer the host counts as online.
	Online time.Duration
}

// Snapshot holds encoded Events: the latest state, and the pins in any order.
type Snapshot struct {
	State []byte
	Pins  [][]byte
}

// Span selects the entries that hold any of the events From to To. Entries are
// taken from the oldest, or the newest if Backward, until they reach Bytes.
type Span struct {
	From, To uint64
	Bytes    int
	Backward bool
}

// Listed is one of a user's sessions.
type Listed struct {
	Session
	Place Place
	State []byte
}

// Place orders a user's sessions: the highest comes first.
type Place struct {
	Millis int64
	ID     string
}

// Usage is what a user has in a store.
type Usage struct {
	Sessions int
	// Bytes counts logs, states, pins and inboxes, without the store's overhead.
	Bytes int64
}

// Logs holds sessions and their events.
type Logs interface {
	// Session describes a session.
	Session(ctx context.Context, id string) (Session, error)
	// Snapshot describes a session and returns its snapshot, as of one moment.
	Snapshot(ctx context.Context, id string) (Session, Snapshot, error)
	// Read returns whole entries, oldest first.
	Read(ctx context.Context, id string, span Span) ([]wire.Batch, error)
	// List returns up to limit of a user's sessions that come after a place. The
	// zero place is the start.
	List(ctx context.Context, user string, after Place, limit int) ([]Listed, error)
	// Count returns at least the number of a user's sessions.
	Count(ctx context.Context, user string) (int, error)
	// Usage adds up a user's sessions. It visits each of them.
	Usage(ctx context.Context, user string) (Usage, error)

	// Claim sets the owner and the epoch, if the epoch and the head's number are
	// still those of was. It returns the session as it then is, and on success
	// tells both topics that it has Changed.
	Claim(ctx context.Context, lease Lease, was Session) (Session, error)
	// Append stores a batch as one entry if it follows the head, or if it has a
	// base and starts beyond the head, in which case the old log goes. Viewers
	// are told of the Events. It returns the session as it then is, or ErrFenced.
	// Pins past limits.Pins or limits.PinnedBytes are stored as plain events.
	Append(ctx context.Context, lease Lease, a wire.Append) (Session, error)
	// Extend is a cheaper Append for a batch that holds no state or pin and follows
	// a head that this lease stored. It need not trim the log, or renew presence
	// and retention. If it reports false, the caller turns to Append.
	Extend(ctx context.Context, lease Lease, b wire.Batch) (stored bool, err error)
	// Touch renews presence and retention, or returns ErrFenced. If it brings the
	// host online or shortens its time, viewers are told that it has Changed.
	Touch(ctx context.Context, lease Lease) (Session, error)
	// Delete removes a session and its inbox, and tells both topics.
	Delete(ctx context.Context, id, owner string) error
}

// Delivery is an item in an inbox.
type Delivery struct {
	// ID rises with each command.
	ID uint64
	// Command is an encoded relayv1.Delivery with no id.
	Command []byte
	Waited  time.Duration
}

// Inboxes holds commands until their host has taken them. An inbox does not
// need its session, and lapses limits.PromptLapse after its last command.
type Inboxes interface {
	// Enqueue adds a command and tells the host of the Commands.
	Enqueue(ctx context.Context, id string, command []byte) error
	// Pending returns the commands after an id, oldest first, until they reach
	// limits.Batch bytes. It is fenced.
	Pending(ctx context.Context, lease Lease, after uint64) ([]Delivery, error)
	// Take removes commands. It is fenced.
	Take(ctx context.Context, lease Lease, deliveries []uint64) error
}

// Attendance is one feed's share of a session's audience.
type Attendance struct {
	// Joins counts the viewers that the feed has ever had.
	Joins uint64
	// Audience is an encoded relayv1.Audience, or empty when all have left.
	Audience []byte
}

// Live carries what is not kept. Messages may be lost.
type Live interface {
	// Subscribe passes a topic's messages to receive, which must not block. After
	// any gap in the subscription it passes Changed.
	Subscribe(ctx context.Context, topic Topic, receive func(Message)) (cancel func())
	// Publish sends drafts and replies to a session's viewers. It is fenced.
	Publish(ctx context.Context, lease Lease, messages []Message) error
	// Attend records a feed's attendance for a time, tells the host if its
	// Audience differs from before, and describes the session.
	Attend(ctx context.Context, id, feed string, a Attendance, ttl time.Duration) (Session, error)
	// Attendance returns a session's audience, by feed.
	Attendance(ctx context.Context, id string) (map[string]Attendance, error)
}

// Accounts holds the credentials of devices and links.
type Accounts interface {
	// AddCredential stores a record unless its id is taken, and returns the
	// record that then has the id. A link's record goes when it expires.
	AddCredential(ctx context.Context, c *relayv1.Credential) (*relayv1.Credential, error)
	// Credential returns a record, or nil. It returns no link that Links omits.
	Credential(ctx context.Context, id string) (*relayv1.Credential, error)
	// Links returns a session's live links, in any order.
	Links(ctx context.Context, session string) ([]*relayv1.Credential, error)
	// Revoke deletes a record, and remembers its id for a time.
	Revoke(ctx context.Context, c *relayv1.Credential, remember time.Duration) error
	// Confirm waits for a replica to have the revocations made so far, if there is
	// one to ask. It fails with ErrUnconfirmed if none does.
	Confirm(ctx context.Context) error
	// Revoked reports whether any of the ids is remembered as revoked.
	Revoked(ctx context.Context, ids ...string) (bool, error)
	// Revocations returns the ids that were revoked within the given time.
	Revocations(ctx context.Context, within time.Duration) ([]string, error)
}
