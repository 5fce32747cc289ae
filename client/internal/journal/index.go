package journal

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sort"
)

// A slot is an event's entry in the index. It is stored big-endian: a CRC-32 of
// the rest, the offset (8 bytes), and for each class but Plain how far back its
// latest event is (4): one for this event, and zero for none.
type slot struct {
	seq    uint64
	offset int64
	// latest holds each class's last number, up to this event.
	latest [classes]uint64
}

const (
	slotSize = crcSize + 8 + 4*(int64(classes)-1)
	// syncEvery is how many slots are written between syncs of the index, and the
	// most that are written at once. So a power cut can harm only twice as many.
	syncEvery = 4096
)

// next returns the slot of the entry that follows.
func (s slot) next(e Entry, offset int64) slot {
	s.seq, s.offset, s.latest[e.Class] = e.Seq, offset, e.Seq
	return s
}

func appendSlot(buf []byte, s slot) []byte {
	start := len(buf)
	buf = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(buf, 0), uint64(s.offset))
	for _, seq := range s.latest[State:] {
		var distance uint32
		if seq != 0 {
			distance = uint32(s.seq - seq + 1)
		}
		buf = binary.BigEndian.AppendUint32(buf, distance)
	}
	putChecksum(buf[start:])
	return buf
}

func readSlot(r io.Reader, seq uint64) (slot, error) {
	var buf [slotSize]byte
	if err := readFull(r, buf[:]); err != nil {
		return slot{}, err
	}
	if !checksumHolds(buf[:]) {
		return slot{}, errBadRecord
	}
	s := slot{seq: seq, offset: int64(binary.BigEndian.Uint64(buf[crcSize:]))}
	for class := State; class < classes; class++ {
		if distance := uint64(binary.BigEndian.Uint32(buf[8+4*class:])); distance != 0 && distance <= seq {
			s.latest[class] = seq - distance + 1
		}
	}
	return s, nil
}

func slotOffset(seq uint64) int64 { return int64(seq-1) * slotSize }

func (j *Journal) slot(seq uint64) (slot, error) {
	s, err := readSlot(from(j.index, slotOffset(seq)), seq)
	if err != nil {
		err = fmt.Errorf("cannot read %s: %w; delete it, and it is rebuilt", j.path("index"), err)
	}
	return s, err
}

// writeSlots writes at most syncEvery slots, of which last is the last.
func (j *Journal) writeSlots(slots []byte, last uint64) error {
	before := last - uint64(len(slots))/uint64(slotSize)
	if _, err := j.index.WriteAt(slots, slotOffset(before+1)); err != nil || before/syncEvery == last/syncEvery {
		return err
	}
	return j.index.Sync()
}

// Latest returns the numbers of a class's last events from first to last, oldest
// first and at most count of them. Its cost does not depend on what lies between.
func (j *Journal) Latest(class Class, first, last uint64, count int) (seqs []uint64, _ error) {
	first = max(first, 1)
	for last = min(last, j.Synced()); last >= first && len(seqs) < count; {
		at, err := j.slot(last)
		if err != nil {
			return nil, err
		}
		if at.latest[class] < first {
			break
		}
		seqs, last = append(seqs, at.latest[class]), at.latest[class]-1
	}
	slices.Reverse(seqs)
	return seqs, nil
}

// TailStart returns the first number of the longest tail that fits in maxBytes.
// The tail always holds the last event.
func (j *Journal) TailStart(maxBytes uint64) uint64 {
	last, size := j.end()
	return 1 + uint64(sort.Search(int(max(last, 1)-1), func(i int) bool {
		at, err := j.slot(uint64(i) + 1)
		return err != nil || uint64(size-at.offset) <= maxBytes
	}))
}
