package store

import (
	"cmp"
	"context"
	"math"

	"github.com/perch/perch/relay/internal/wire"
)

// pageBytes is where a page of history stops growing.
const pageBytes = 1 << 20

// ReadAfter returns about maxBytes of the events after seq. They start later
// than asked if the log has been trimmed, and there are none at its head.
func ReadAfter(ctx context.Context, logs Logs, id string, seq uint64, maxBytes int) (wire.Batch, error) {
	entries, err := logs.Read(ctx, id, Span{From: seq + 1, To: wire.MaxSeq, Bytes: maxBytes})
	if len(entries) == 0 {
		return wire.Batch{}, err
	}
	_, entries[0] = entries[0].Split(seq)
	batch, _ := wire.Join(entries, math.MaxInt)
	return batch, nil
}

// ReadPage returns up to count events that end at last, or fewer if they are
// large.
func ReadPage(ctx context.Context, logs Logs, id string, last, count uint64) (wire.Batch, error) {
	if last == 0 || count == 0 {
		return wire.Batch{}, nil
	}
	before := last - min(last, count)
	entries, err := logs.Read(ctx, id, Span{From: before + 1, To: last, Bytes: pageBytes, Backward: true})
	batch, _ := wire.Join(entries, math.MaxInt)
	_, batch = batch.Split(before)
	batch, _ = batch.Split(last)
	return batch, err
}

// CursorAt returns the cursor at event seq of a session. Its number is another
// if the log does not reach that far, at either end.
func CursorAt(ctx context.Context, logs Logs, id string, s Session, seq uint64) (wire.Cursor, error) {
	if seq >= s.Head.Seq {
		return s.Head, nil
	}
	next, err := ReadAfter(ctx, logs, id, seq, 1)
	return next.Prev, err
}

// Compare orders places as a list does, the highest first.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(other.Millis, p.Millis), cmp.Compare(other.ID, p.ID))
}

// Follows reports whether p belongs to the page that starts after a place.
func (p Place) Follows(after Place) bool { return after == Place{} || p.Compare(after) > 0 }
