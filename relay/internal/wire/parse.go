package wire

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// Field numbers from the .proto files.
const (
	hostRequestAppend = 2

	appendEvents     = 1
	appendPreviousID = 2
	appendBase       = 3

	eventSeq    = 1
	eventID     = 2
	eventSealed = 3
	eventPin    = 4
	eventState  = 5
)

// maxAppend keeps every frame and page that holds an append within
// limits.Message.
const maxAppend = limits.Command / 2

// Append is a host's batch.
type Append struct {
	Batch
	Base *relayv1.Snapshot
	// Plain is set if there is no base, state or pin: nothing but the log changes.
	Plain bool
}

// ParseHostRequest returns either an append, whose events stay encoded, or any
// other request.
func ParseHostRequest(message []byte) (*Append, *relayv1.HostRequest, error) {
	if f, rest, ok := nextField(message); ok && len(rest) == 0 && f.is(hostRequestAppend, protowire.BytesType) {
		a, err := parseAppend(f.bytes)
		return a, nil, err
	}
	request := &relayv1.HostRequest{}
	if proto.Unmarshal(message, request) != nil {
		return nil, nil, invalid("the message is not a HostRequest")
	}
	if request.GetAppend() == nil {
		return nil, request, nil
	}
	// The append came in pieces, or beside fields from a later version.
	a, err := parseAppend(Marshal(request.GetAppend()))
	return a, nil, err
}

func parseAppend(message []byte) (*Append, error) {
	a := &Append{Plain: true}
	whole := message
	var previousID []byte
	for len(message) > 0 {
		f, rest, ok := nextField(message)
		switch {
		case !ok:
			return nil, invalid("the message is not an Append")
		case f.is(appendEvents, protowire.BytesType):
			if err := a.add(f.bytes); err != nil {
				return nil, err
			}
			if end := len(whole) - len(rest); len(a.Data) == len(whole)-len(message) {
				// Encoders put the events first, so they rarely need a copy.
				a.Data = whole[:end:end]
			} else {
				a.Data = append(a.Data, message[:len(message)-len(rest)]...)
			}
		case f.is(appendPreviousID, protowire.BytesType):
			previousID = f.bytes
		case f.is(appendBase, protowire.BytesType):
			a.Base, a.Plain = &relayv1.Snapshot{}, false
			if proto.Unmarshal(f.bytes, a.Base) != nil {
				return nil, invalid("an append's base is not a Snapshot")
			}
			if err := checkBase(a.Base); err != nil {
				return nil, err
			}
		}
		message = rest
	}
	if len(a.Data) == 0 {
		return nil, invalid("an append needs at least one event")
	}
	if len(a.Data) > maxAppend {
		return nil, relayv1.Refuse(relayv1.Refusal_REASON_TOO_LARGE,
			"an append of %d bytes is over the limit of %d; send smaller batches", len(a.Data), maxAppend)
	}
	var err error
	a.Prev, err = NewCursor(a.Prev.Seq, previousID)
	return a, err
}

// checkBase holds a base's events to the rules of any other.
func checkBase(base *relayv1.Snapshot) error {
	for _, e := range append([]*relayv1.Event{base.GetState()}, base.GetPinned()...) {
		if _, err := parseEvent(Marshal(e)); e != nil && err != nil {
			return err
		}
	}
	return nil
}

func (a *Append) add(message []byte) error {
	e, err := parseEvent(message)
	switch {
	case err != nil:
		return err
	case a.Last.Seq == 0:
		a.Prev.Seq = e.Seq - 1
	case e.Seq != a.Last.Seq+1:
		return invalid("the events of an append must have consecutive numbers")
	}
	a.Last, a.Plain = e.Cursor, a.Plain && !e.pin && e.state == nil
	return nil
}

// event is the outside of an Event.
type event struct {
	Cursor
	message []byte
	pin     bool
	state   *relayv1.StateMark
}

// parseEvent accepts only what a viewer will be able to decode.
func parseEvent(message []byte) (e event, err error) {
	if len(message) > limits.Event {
		return e, relayv1.Refuse(relayv1.Refusal_REASON_TOO_LARGE,
			"an event of %d bytes is over the limit of %d; shorten it", len(message), limits.Event)
	}
	e.message = message
	var id []byte
	for len(message) > 0 {
		f, rest, ok := nextField(message)
		switch {
		case f.is(eventSeq, protowire.VarintType):
			e.Seq = f.varint
		case f.is(eventID, protowire.BytesType):
			id = f.bytes
		case f.is(eventSealed, protowire.BytesType):
			for inner := f.bytes; ok && len(inner) > 0; {
				_, inner, ok = nextField(inner)
			}
		case f.is(eventPin, protowire.VarintType):
			e.pin = f.varint != 0
		case f.is(eventState, protowire.BytesType):
			e.state = &relayv1.StateMark{}
			ok = proto.Unmarshal(f.bytes, e.state) == nil
		}
		if !ok {
			return e, invalid("an event is malformed")
		}
		message = rest
	}
	if e.Seq == 0 {
		return e, invalid("events are numbered from 1")
	}
	e.Cursor, err = NewCursor(e.Seq, id)
	return e, err
}

type field struct {
	number protowire.Number
	kind   protowire.Type
	varint uint64
	bytes  []byte
}

func (f field) is(number protowire.Number, kind protowire.Type) bool {
	return f.number == number && f.kind == kind
}

func nextField(b []byte) (f field, rest []byte, ok bool) {
	var n int
	if f.number, f.kind, n = protowire.ConsumeTag(b); n < 0 || !f.number.IsValid() {
		return field{}, nil, false
	}
	b = b[n:]
	switch f.kind {
	case protowire.VarintType:
		f.varint, n = protowire.ConsumeVarint(b)
	case protowire.BytesType:
		f.bytes, n = protowire.ConsumeBytes(b)
	default:
		n = protowire.ConsumeFieldValue(f.number, f.kind, b)
	}
	if n < 0 {
		return field{}, nil, false
	}
	return f, b[n:], true
}

// Marshal encodes a message. Encoding fails only on a string that is not UTF-8,
// and the relay's strings are its own or have come through a decoder.
func Marshal(m proto.Message) []byte {
	b, _ := proto.Marshal(m)
	return b
}

func invalid(message string) error {
	return relayv1.Refuse(relayv1.Refusal_REASON_INVALID, "%s", message)
}
