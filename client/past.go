package client

import (
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/rules"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// What is read back from a journal. None of it grows with the journal's length.

// standingAt returns the numbers of the events that tell how things stood after
// event last, in order: the latest state, the events that it names, and the
// pinned events and resolutions since.
func standingAt(j *journal.Journal, last uint64) ([]uint64, error) {
	seqs, err := j.Latest(journal.State, 1, last, 1)
	if err != nil {
		return nil, err
	}
	var stateSeq uint64
	if len(seqs) > 0 {
		stateSeq = seqs[0]
		state, err := readEvent(j, stateSeq)
		if err != nil {
			return nil, err
		}
		seqs = append(seqs, pinnedBy(state.GetState())...)
	}
	for _, class := range []journal.Class{journal.Pinned, journal.Resolution} {
		since, err := j.Latest(class, stateSeq, last, math.MaxInt)
		if err != nil {
			return nil, err
		}
		seqs = append(seqs, since...)
	}
	slices.Sort(seqs)
	return seqs, nil
}

// readPast reads what a new run needs.
func readPast(j *journal.Journal) (rules.Past, error) {
	// Each remembered command has at most two receipts.
	const remembered = 2 * limits.RememberedIDs
	past := rules.Past{Head: j.Synced(), Now: time.Now()}
	standing, err := standingAt(j, past.Head)
	if err != nil {
		return past, err
	}
	receipts, err := j.Latest(journal.Receipt, 1, past.Head, remembered+1)
	if err != nil {
		return past, err
	}
	if len(receipts) > remembered {
		past.Horizon, receipts = receipts[0], receipts[1:]
	}
	for _, seq := range slices.Sorted(slices.Values(append(standing, receipts...))) {
		event, err := readWhole(j, seq)
		if err != nil {
			return past, err
		}
		past.Events = append(past.Events, event)
	}
	return past, nil
}

// baseAt returns an empty batch that starts a relay's log at a number, with what
// a newcomer needs from before it.
func baseAt(j *journal.Journal, key *seal.Key, start uint64) (*relayv1.Append, error) {
	standing, err := standingAt(j, start-1)
	if err != nil {
		return nil, err
	}
	base, room := &relayv1.Snapshot{}, limits.Command-2*limits.Event
	for _, seq := range standing {
		entry, err := j.Entry(seq)
		if err != nil {
			return nil, err
		}
		event, err := sealEntry(key, entry)
		if err != nil {
			return nil, err
		}
		if size := proto.Size(event); entry.Class == journal.State {
			base.State = event
		} else if entry.Class == journal.Pinned && size <= room {
			base.Pinned, room = append(base.Pinned, event), room-size
		}
	}
	previous, err := j.Entry(start - 1)
	return &relayv1.Append{PreviousId: previous.ID[:], Base: base}, err
}

// readEvent returns an event as viewers see it.
func readEvent(j *journal.Journal, seq uint64) (*sessionv1.Event, error) {
	entry, err := j.Entry(seq)
	if err != nil {
		return nil, err
	}
	return decodeEntry(entry)
}

// readWhole returns an event as it was before any shortening or masking.
func readWhole(j *journal.Journal, seq uint64) (*sessionv1.Event, error) {
	entry, err := j.Entry(seq)
	if err == nil {
		entry.Body, err = j.Original(entry)
	}
	if err != nil {
		return nil, err
	}
	return decodeEntry(entry)
}
