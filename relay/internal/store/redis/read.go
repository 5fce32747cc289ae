package redis

import (
	"context"
	"slices"
	"strconv"
	"unsafe"

	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

// mostEntries bounds one reply, in case a log's entries suddenly grow.
const mostEntries = 128

// Read implements store.Logs. It uses no script, because Lua would hash every
// byte. An entry's id is its last event's number.
func (s *Store) Read(ctx context.Context, id string, span store.Span) (entries []wire.Batch, err error) {
	log, from := s.key(id, "log"), strconv.FormatUint(span.From, 10)
	read, start, stop := s.redis.XRangeN, from, "+"
	if span.Backward {
		start = strconv.FormatUint(span.To, 10)
		defer func() { slices.Reverse(entries) }()
	}
	for bytes, count, first := 0, 1, true; ; first = false {
		page, err := read(ctx, log, start, stop, int64(count)).Result()
		if err != nil {
			return nil, err
		}
		for _, stored := range page {
			entry, err := wire.DecodeBatch(view(text(stored.Values["entry"])))
			if err != nil || entry.Prev.Seq >= span.To {
				return entries, err
			}
			entries, start = append(entries, entry), "("+stored.ID
			if bytes += len(entry.Data); bytes >= span.Bytes || !span.Backward && entry.Last.Seq >= span.To {
				return entries, nil
			}
		}
		if span.Backward && first {
			// That found the entry that holds To, unless the log ends before it.
			if read, stop = s.redis.XRevRangeN, from; len(page) == 0 {
				continue
			}
		} else if len(page) < count {
			return entries, nil
		}
		// Redis limits a read by count, so the count follows the sizes seen so far.
		count = min(mostEntries, 1+(span.Bytes-bytes)*len(entries)/bytes)
	}
}

// view returns a reply's bytes without copying them. Events are never changed.
func view(reply string) []byte {
	return unsafe.Slice(unsafe.StringData(reply), len(reply)) //nolint:gosec // Read only, as said.
}
