package journal

import (
	"bufio"
	"fmt"
	"io"
	"math"
)

// bufferSize is how much is read or written in one call.
const bufferSize = 64 << 10

// Synced returns the last number that is safe on disk.
func (j *Journal) Synced() uint64 {
	last, _ := j.end()
	return last
}

func (j *Journal) end() (last uint64, size int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last.seq, j.size
}

// Read returns synced entries from a number on: one, and more while they fit in
// maxBytes. Past the last it returns none.
func (j *Journal) Read(first uint64, maxBytes int) ([]Entry, error) {
	last, size := j.end()
	if first == 0 || first > last {
		return nil, nil
	}
	at, err := j.slot(first)
	if err != nil {
		return nil, err
	}
	r := bufio.NewReaderSize(from(j.events, at.offset), int(min(size-at.offset, int64(maxBytes), bufferSize)))
	var entries []Entry
	for seq := first; seq <= last && (seq == first || maxBytes > 0); seq++ {
		e, err := readRecord(r, seq)
		if maxBytes -= e.size(); seq > first && (err != nil || maxBytes < 0) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("cannot read event %d of %s: %w", seq, j.path("events"), err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// Entry returns one synced entry.
func (j *Journal) Entry(seq uint64) (Entry, error) {
	entries, err := j.Read(seq, 0)
	if err != nil {
		return Entry{}, err
	}
	if len(entries) == 0 {
		return Entry{}, fmt.Errorf("the journal has no event %d", seq)
	}
	return entries[0], nil
}

// from reads a file from an offset on, without moving the file's own.
func from(file io.ReaderAt, offset int64) io.Reader {
	return io.NewSectionReader(file, offset, math.MaxInt64)
}
