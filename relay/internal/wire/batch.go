// Package wire handles runs of events in their encoded form.
//
// Events are field 1 of Append, WatchResponse and HistoryResponse alike, and
// protobuf messages merge by concatenation. So the bytes that a host sent can be
// joined, stored, cut and written to viewers without being decoded.
package wire

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// MaxSeq is the highest event number. Redis scripts count in doubles.
const MaxSeq = 1 << 53

// Cursor is a place in a log: the last event before it. Zero is the start.
type Cursor struct {
	Seq uint64
	ID  [16]byte
}

// CursorSize is the length of an encoded cursor.
const CursorSize = 24

// NewCursor checks a number and an id that came from a client.
func NewCursor(seq uint64, id []byte) (Cursor, error) {
	if seq == 0 {
		return Cursor{}, nil
	}
	if seq > MaxSeq || len(id) != len(Cursor{}.ID) {
		return Cursor{}, invalid("an event is named by a number up to 2^53 and an id of 16 bytes")
	}
	return Cursor{Seq: seq, ID: [16]byte(id)}, nil
}

// Proto returns the cursor as the protocol writes it.
func (c Cursor) Proto() *relayv1.Cursor {
	if c.Seq == 0 {
		return &relayv1.Cursor{}
	}
	return &relayv1.Cursor{Seq: c.Seq, Id: c.ID[:]}
}

// Encode appends the cursor's stored form to b.
func (c Cursor) Encode(b []byte) []byte {
	return append(binary.BigEndian.AppendUint64(b, c.Seq), c.ID[:]...)
}

// DecodeCursor reads what Encode wrote. Anything shorter is the zero cursor.
func DecodeCursor(b []byte) Cursor {
	if len(b) < CursorSize {
		return Cursor{}
	}
	return Cursor{Seq: binary.BigEndian.Uint64(b), ID: [16]byte(b[8:])}
}

// Batch is the consecutive events that lead from one cursor to another. Its
// Data is shared and never changed.
type Batch struct {
	Prev, Last Cursor
	// Data is a valid WatchResponse and a valid HistoryResponse.
	Data []byte
}

// Len returns the number of events.
func (b Batch) Len() uint64 { return b.Last.Seq - b.Prev.Seq }

// Encode appends the batch's stored form to dst: both cursors, then the data.
func (b Batch) Encode(dst []byte) []byte {
	dst = slices.Grow(dst, 2*CursorSize+len(b.Data))
	return append(b.Last.Encode(b.Prev.Encode(dst)), b.Data...)
}

// DecodeBatch reads what Encode wrote, without copying it.
func DecodeBatch(stored []byte) (Batch, error) {
	if len(stored) <= 2*CursorSize {
		return Batch{}, errors.New("a stored batch of events is cut short")
	}
	return Batch{DecodeCursor(stored), DecodeCursor(stored[CursorSize:]), stored[2*CursorSize:]}, nil
}

// events yields each event with the offset at which it ends.
func (b Batch) events() iter.Seq2[event, int] {
	return func(yield func(event, int) bool) {
		for rest := b.Data; len(rest) > 0; {
			f, after, ok := nextField(rest)
			if !ok {
				return
			}
			rest = after
			e, err := parseEvent(f.bytes)
			if err != nil || !yield(e, len(b.Data)-len(rest)) {
				return
			}
		}
	}
}

// Split cuts the batch after event seq. Either part may be empty.
func (b Batch) Split(seq uint64) (through, after Batch) {
	if seq <= b.Prev.Seq {
		return Batch{Prev: b.Prev, Last: b.Prev}, b
	}
	if seq < b.Last.Seq {
		for e, end := range b.events() {
			if e.Seq == seq {
				return Batch{b.Prev, e.Cursor, b.Data[:end]}, Batch{e.Cursor, b.Last, b.Data[end:]}
			}
		}
	}
	return b, Batch{Prev: b.Last, Last: b.Last}
}

// Join merges the first batch with as many of the next as follow on from it and
// fit in maxBytes. It returns the result and the number of batches in it.
func Join(batches []Batch, maxBytes int) (Batch, int) {
	if len(batches) == 0 {
		return Batch{}, 0
	}
	n, size := 1, len(batches[0].Data)
	for n < len(batches) && batches[n].Prev == batches[n-1].Last && size+len(batches[n].Data) <= maxBytes {
		size += len(batches[n].Data)
		n++
	}
	if n == 1 {
		return batches[0], 1
	}
	data := make([]byte, 0, size)
	for _, b := range batches[:n] {
		data = append(data, b.Data...)
	}
	return Batch{batches[0].Prev, batches[n-1].Last, data}, n
}
