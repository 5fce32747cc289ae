package journal

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"sort"
)

// Read returns synced entries from a number on: one, and more while they fit in
// maxBytes. Past the last it returns none.
func (j *Journal) Read(from uint64, maxBytes int) ([]Entry, error) {
	j.mu.Lock()
	last, size := j.synced, j.size
	j.mu.Unlock()
	if from == 0 || from > last {
		return nil, nil
	}
	at, err := j.slot(from)
	if err != nil {
		return nil, err
	}
	left := size - at.offset()
	r := bufio.NewReaderSize(io.NewSectionReader(j.events, at.offset(), left), int(min(left, int64(maxBytes), 64<<10)))
	var entries []Entry
	for seq := from; seq <= last && (seq == from || maxBytes > 0); seq++ {
		e, err := readRecord(r, seq)
		if maxBytes -= e.size(); seq > from && (err != nil || maxBytes < 0) {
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

// Whole returns the original of an event that was shortened or masked.
func (j *Journal) Whole(seq uint64) ([]byte, error) { return os.ReadFile(j.wholePath(seq)) }

// Back visits the events before a number that are not Plain, the latest first,
// until visit returns false. It reads only the index.
func (j *Journal) Back(before uint64, visit func(seq uint64, class Class) bool) error {
	const page = 4096
	buf := make([]byte, page*slotSize)
	for end := min(before-1, j.Synced()); end > 0; {
		start := end - min(end, page)
		if _, err := j.index.ReadAt(buf[:(end-start)*slotSize], int64(start)*slotSize); err != nil {
			return err
		}
		for ; end > start; end-- {
			class := slot(binary.BigEndian.Uint64(buf[(end-start-1)*slotSize:])).class()
			if class != Plain && !visit(end, class) {
				return nil
			}
		}
	}
	return nil
}

// TailStart returns the first number of the longest tail that fits in maxBytes.
// The tail always holds the last event.
func (j *Journal) TailStart(maxBytes uint64) uint64 {
	j.mu.Lock()
	last, size := j.synced, j.size
	j.mu.Unlock()
	return 1 + uint64(sort.Search(int(max(last, 1)-1), func(i int) bool {
		at, err := j.slot(uint64(i) + 1)
		return err != nil || uint64(size-at.offset()) <= maxBytes
	}))
}

func (j *Journal) slot(seq uint64) (slot, error) {
	var buf [slotSize]byte
	_, err := j.index.ReadAt(buf[:], int64(seq-1)*slotSize)
	return slot(binary.BigEndian.Uint64(buf[:])), err
}
