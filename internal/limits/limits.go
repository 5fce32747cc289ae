// Package limits holds every size, count and time that Perch promises to
// enforce, so that clients and relays agree on them.
package limits

import "time"

// Sizes, in bytes.
const (
	// Event bounds one event, draft or reply on the wire, envelope included.
	Event = 256 << 10
	// Batch is where a sender stops adding events to one message. It is small
	// enough that heartbeats still get through on a slow link.
	Batch = 256 << 10
	// AgentLine bounds one line of an agent's output.
	AgentLine = 64 << 20
	// Command bounds one command, attachments included.
	Command = 8 << 20
	// Message bounds any one message on a transport: a command and its wrapping.
	Message = Command + 64<<10
	// Request bounds every request to a relay but a command, and a request's headers.
	Request = 64 << 10
	// Retention is how much of a session's log a relay keeps by default.
	Retention = 64 << 20
	// UserStorage is how much a relay keeps for one user by default.
	UserStorage = 1 << 30
	// PinnedBytes bounds the events that a relay keeps pinned for one session.
	PinnedBytes = 32 << 20
	// Inbox bounds the commands that wait at a relay for one session, and the
	// prompts that wait on a host for its agent.
	Inbox = 32 << 20
	// Name bounds the name of a user, device or link, and a session's title.
	Name = 200
)

// Counts.
const (
	// InboxCommands bounds the same queues as Inbox, by count.
	InboxCommands = 1000
	// Pins bounds the same events as PinnedBytes, by count. It leaves room for a
	// full inbox and every open request.
	Pins = 2000
	// Streams bounds the open streams of one link or device on one relay node.
	Streams = 50_000
	// OpenRequests bounds the requests that wait for a person in one session.
	OpenRequests = 256
	// RememberedIDs is how many ids a host remembers to filter repeats and echoes.
	RememberedIDs = 2000
	// DaemonSessions is how many sessions a daemon runs at once by default, and
	// MostDaemonSessions how many it can be told to.
	DaemonSessions     = 32
	MostDaemonSessions = 256
	// WaitingStarts bounds the starts that wait for room at a daemon. Inbox bounds
	// their prompts.
	WaitingStarts = 100
	// EarlierSessions is how many ended sessions a daemon lists.
	EarlierSessions = 50
)

// Times.
const (
	// ControlLapse is how long a control command stays good.
	ControlLapse = 10 * time.Second
	// PromptLapse is how long a prompt waits for an offline host.
	PromptLapse = 24 * time.Hour
	// RetentionTime is how long a relay keeps a session after its host has left,
	// unless a link to it lives longer.
	RetentionTime = 7 * 24 * time.Hour
	// AccessTTL is a token's default life.
	AccessTTL = 15 * time.Minute
	// LinkTTL is a link's default life.
	LinkTTL = 24 * time.Hour
	// Heartbeat is the default time between heartbeats on a quiet stream.
	Heartbeat = 3 * time.Second
	// StopGrace is how long an agent has between SIGTERM and SIGKILL.
	StopGrace = 30 * time.Second
)

// Silence is how long a peer may be silent before it is taken for gone.
func Silence(heartbeat time.Duration) time.Duration { return heartbeat * 5 / 2 }

// Flow-control windows for gRPC, on both ends. Static windows turn off the
// bandwidth probes, which would double the writes on a quiet stream.
const (
	StreamWindow = 1 << 20
	ConnWindow   = 2 << 20
)
