// Package history checks the delivery promises of docs/delivery.md against what
// each party to a session recorded. Each promise has a checker of its name.
package history

import (
	"errors"
	"fmt"
	"hash/crc32"

	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A Session is everything recorded about one session, once it has come to rest.
type Session struct {
	// Journal is the host's own record, from event 1.
	Journal []*sessionv1.Event
	Viewers []Viewer
	// Inputs is what the agent read, in order, over all its runs.
	Inputs []Input
	Faults []Fault
}

// A Viewer is what one viewer, who asked for the whole session, saw and sent.
type Viewer struct {
	Name string
	// Passes has one entry, and one more for each explicit reset.
	Passes []Pass
	Sent   []Command
}

// A Pass is what a viewer saw between two resets.
type Pass struct {
	// First is where the relay said that its log starts.
	First  uint64
	Sights []Sight
}

// A Sight is one delivery of an event.
type Sight struct {
	Seq uint64
	// Sum covers the whole event, id and all.
	Sum        uint32
	Resolution *sessionv1.Resolution
}

// See records an event.
func See(event *sessionv1.Event) Sight {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(event)
	return Sight{Seq: event.GetSeq(), Sum: crc32.ChecksumIEEE(encoded), Resolution: event.GetResolution()}
}

// A Command is a prompt or an answer, as its sender knows it.
type Command struct {
	ID string
	// Prompt is a prompt's text, which no other has. It is empty for an answer.
	Prompt string
	// Request is the id of the request that an answer is for.
	Request string
	// Told is the last receipt that the sender got.
	Told sessionv1.Receipt_Status
}

// An Input is a prompt or a decision, as the agent got it.
type Input struct {
	Prompt string `json:"prompt,omitempty"`
	// Subject is that of the request which a decision is for. No other has it.
	Subject string `json:"subject,omitempty"`
	Allowed bool   `json:"allowed,omitempty"`
}

// A Fault is one fault that was not aimed at this session's host.
type Fault struct {
	Name string
	// Rounds counts the times that the agent, with the fault in force, wrote to
	// its host and got an answer.
	Rounds int
}

// Check runs every checker.
func Check(s Session) error {
	return errors.Join(Ordered(s), Complete(s), Once(s), Decided(s), Unblocked(s))
}

func violation(promise, format string, args ...any) error {
	return fmt.Errorf("%s is broken: %s", promise, fmt.Sprintf(format, args...))
}
