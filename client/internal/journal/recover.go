package journal

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
)

// recover finds the last whole record, brings the index up to it and sets aside
// whatever follows. It reads no record that the index already vouches for, but
// the last.
func (j *Journal) recover() error {
	if err := j.trustIndex(); err != nil {
		return err
	}
	if err := j.index.Truncate(int64(j.synced) * slotSize); err != nil {
		return err
	}
	records := bufio.NewReader(j.eventsFrom(j.size))
	slots := bufio.NewWriter(io.NewOffsetWriter(j.index, int64(j.synced)*slotSize))
	for {
		e, err := readRecord(records, j.synced+1)
		if errors.Is(err, errBadRecord) {
			break
		} else if err != nil {
			return err
		}
		if err := binary.Write(slots, binary.BigEndian, newSlot(j.size, e.Class)); err != nil {
			return err
		}
		j.synced, j.size = e.Seq, j.size+int64(e.size())
	}
	if err := errors.Join(slots.Flush(), j.setAsideTail()); err != nil {
		return err
	}
	// The last run may have died between a write and its sync.
	return j.events.Sync()
}

// trustIndex moves to the last indexed record that is really there. A power cut
// can leave holes in the index, which show as offsets that fail to rise.
func (j *Journal) trustIndex() error {
	slots := bufio.NewReaderSize(io.NewSectionReader(j.index, 0, math.MaxInt64), 64<<10)
	var count uint64
	var buf [slotSize]byte
	for previous := int64(-1); ; count++ {
		if err := readFull(slots, buf[:]); errors.Is(err, errBadRecord) {
			break
		} else if err != nil {
			return err
		}
		at := slot(binary.BigEndian.Uint64(buf[:]))
		if at.offset() <= previous {
			break
		}
		previous = at.offset()
	}
	for ; count > 0; count-- {
		at, err := j.slot(count)
		if err != nil {
			return err
		}
		e, err := readRecord(j.eventsFrom(at.offset()), count)
		if err == nil && e.Class == at.class() {
			j.synced, j.size = count, at.offset()+int64(e.size())
			return nil
		} else if err != nil && !errors.Is(err, errBadRecord) {
			return err
		}
	}
	return nil
}

func (j *Journal) setAsideTail() error {
	info, err := j.events.Stat()
	if err != nil || info.Size() == j.size {
		return err
	}
	j.Torn = info.Size() - j.size
	aside, err := os.CreateTemp(j.dir, fmt.Sprintf("torn-after-%d-*", j.synced))
	if err != nil {
		return err
	}
	_, err = io.Copy(aside, j.eventsFrom(j.size))
	if err := errors.Join(err, aside.Sync(), aside.Close()); err != nil {
		return err
	}
	return j.events.Truncate(j.size)
}

func (j *Journal) eventsFrom(offset int64) io.Reader {
	return io.NewSectionReader(j.events, offset, math.MaxInt64)
}
