package client

import (
	"fmt"
	"slices"
	"uuid"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/seal"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func classOf(event *sessionv1.Event) journal.Class {
	switch {
	case event.GetState() != nil:
		return journal.State
	case event.GetRequest() != nil, event.GetPrompt().GetCommandId() != "":
		return journal.Pinned
	case event.GetReceipt() != nil:
		return journal.Receipt
	case event.GetResolution() != nil:
		return journal.Resolution
	case event.GetSourceId() != "":
		return journal.Mirrored
	}
	return journal.Plain
}

// pinnedBy returns the numbers of the events that a state names, in order.
func pinnedBy(state *sessionv1.State) []uint64 {
	return slices.Sorted(slices.Values(slices.Concat(state.GetOpenRequests(), state.GetQueuedPrompts())))
}

// decodeEvent makes an event of a journal's or an envelope's body.
func decodeEvent(seq uint64, id string, body []byte) (*sessionv1.Event, error) {
	event := &sessionv1.Event{}
	if err := proto.Unmarshal(body, event); err != nil {
		return nil, fmt.Errorf("cannot read event %d: %w", seq, err)
	}
	event.Seq, event.Id = seq, id
	return event, nil
}

func decodeEntry(entry journal.Entry) (*sessionv1.Event, error) {
	return decodeEvent(entry.Seq, entry.ID.String(), entry.Body)
}

func sealEntry(key *seal.Key, entry journal.Entry) (*relayv1.Event, error) {
	envelope := &relayv1.Event{
		Seq: entry.Seq, Id: entry.ID[:], Pin: entry.Class == journal.Pinned,
		Sealed: key.Seal(seal.Event(entry.Seq, entry.ID.String()), entry.Body),
	}
	if entry.Class == journal.State {
		event, err := decodeEntry(entry)
		if err != nil {
			return nil, err
		}
		state := event.GetState()
		envelope.State = &relayv1.StateMark{Pinned: pinnedBy(state), Attention: len(state.GetOpenRequests()) > 0}
	}
	return envelope, nil
}

func openEvent(key *seal.Key, envelope *relayv1.Event) (*sessionv1.Event, error) {
	var id uuid.UUID
	if len(envelope.GetId()) == len(id) { // A bad id fails to unseal.
		id = uuid.UUID(envelope.GetId())
	}
	text := id.String()
	body, err := key.Open(seal.Event(envelope.GetSeq(), text), envelope.GetSealed())
	if err != nil {
		return nil, fmt.Errorf("cannot read event %d: %w", envelope.GetSeq(), err)
	}
	return decodeEvent(envelope.GetSeq(), text, body)
}

func openEvents(key *seal.Key, envelopes []*relayv1.Event) ([]*sessionv1.Event, error) {
	events := make([]*sessionv1.Event, len(envelopes))
	for i, envelope := range envelopes {
		var err error
		if events[i], err = openEvent(key, envelope); err != nil {
			return nil, err
		}
	}
	return events, nil
}

// openInto unseals a draft, a command or a reply.
func openInto(m proto.Message, key *seal.Key, at seal.Place, sealed *relayv1.Sealed) error {
	body, err := key.Open(at, sealed)
	if err != nil {
		return err
	}
	return proto.Unmarshal(body, m)
}
