// Package wiretest makes events for tests. A relay cannot tell that their
// payloads are not sealed.
package wiretest

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/wire"
)

// History is an endless log. Two with different names share no event.
type History struct {
	Name string
	// Size is the length of each payload.
	Size int
}

// Cursor returns the place after event seq.
func (h History) Cursor(seq uint64) wire.Cursor {
	if seq == 0 {
		return wire.Cursor{}
	}
	sum := sha256.Sum256(fmt.Append(nil, h.Name, seq))
	return wire.Cursor{Seq: seq, ID: [16]byte(sum[:])}
}

// Event returns event seq.
func (h History) Event(seq uint64) *relayv1.Event {
	return &relayv1.Event{Seq: seq, Id: h.Cursor(seq).Proto().GetId(), Sealed: &relayv1.Sealed{Payload: bytes.Repeat([]byte{byte(seq)}, h.Size)}}
}

// Pin returns event seq, pinned.
func (h History) Pin(seq uint64) *relayv1.Event {
	e := h.Event(seq)
	e.Pin = true
	return e
}

// State returns event seq as a state that names some pins.
func (h History) State(seq uint64, pinned ...uint64) *relayv1.Event {
	e := h.Event(seq)
	e.State = &relayv1.StateMark{Pinned: pinned}
	return e
}

// Of returns an append of consecutive events.
func (h History) Of(events ...*relayv1.Event) *relayv1.Append {
	return &relayv1.Append{Events: events, PreviousId: h.Cursor(events[0].GetSeq() - 1).Proto().GetId()}
}

// Span returns an append of the events first to last.
func (h History) Span(first, last uint64) *relayv1.Append {
	var events []*relayv1.Event
	for seq := first; seq <= last; seq++ {
		events = append(events, h.Event(seq))
	}
	return h.Of(events...)
}

// Request wraps an append as a host sends it.
func Request(a *relayv1.Append) *relayv1.HostRequest {
	return &relayv1.HostRequest{Body: &relayv1.HostRequest_Append{Append: a}}
}

// Parse returns an append as a store takes it.
func Parse(a *relayv1.Append) wire.Append {
	parsed, _, err := wire.ParseHostRequest(wire.Marshal(Request(a)))
	if err != nil {
		panic(err)
	}
	return *parsed
}
