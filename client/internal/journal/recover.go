package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
)

// recover finds the last whole record, brings the index up to it and sets aside
// whatever follows. It reads no record that the index already vouches for, but
// the last.
func (j *Journal) recover() error {
	if info, err := os.Stat(j.path("originals")); err == nil {
		j.originalsSize = info.Size()
	} else if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := j.trustIndex(); err != nil {
		return err
	}
	if err := j.index.Truncate(slotOffset(j.last.seq + 1)); err != nil {
		return err
	}
	if err := j.indexTheRest(); err != nil {
		return err
	}
	if err := j.setAsideTail(); err != nil || j.size == 0 {
		return err
	}
	// The last run may have died between a write and its sync.
	return errors.Join(j.events.Sync(), j.index.Sync())
}

// trustIndex moves to the last indexed record that is really there, and has no
// hole in the index before it.
func (j *Journal) trustIndex() error {
	info, err := j.index.Stat()
	if err != nil {
		return err
	}
	count := uint64(max(info.Size()/slotSize-2*syncEvery, 0))
	for slots := bufio.NewReader(from(j.index, slotOffset(count+1))); ; count++ {
		if _, err := readSlot(slots, count+1); errors.Is(err, errBadRecord) {
			break
		} else if err != nil {
			return err
		}
	}
	for ; count > 0; count-- {
		var e Entry
		at, err := j.slot(count)
		if err == nil {
			e, err = readRecord(from(j.events, at.offset), count)
		}
		if err == nil {
			j.last, j.size = at, at.offset+int64(e.size())
		}
		if !errors.Is(err, errBadRecord) {
			return err
		}
	}
	return nil
}

func (j *Journal) indexTheRest() error {
	var slots []byte
	for records := bufio.NewReaderSize(from(j.events, j.size), bufferSize); ; {
		e, err := readRecord(records, j.last.seq+1)
		if errors.Is(err, errBadRecord) {
			return j.writeSlots(slots, j.last.seq)
		} else if err != nil {
			return err
		}
		j.last, j.size = j.last.next(e, j.size), j.size+int64(e.size())
		if slots = appendSlot(slots, j.last); e.Seq%syncEvery == 0 {
			if err := j.writeSlots(slots, e.Seq); err != nil {
				return err
			}
			slots = slots[:0]
		}
	}
}

func (j *Journal) setAsideTail() error {
	info, err := j.events.Stat()
	if err != nil || info.Size() == j.size {
		return err
	}
	j.Torn = info.Size() - j.size
	aside, err := os.CreateTemp(j.dir, fmt.Sprintf("torn-after-%d-*", j.last.seq))
	if err != nil {
		return err
	}
	_, err = io.Copy(aside, from(j.events, j.size))
	if err := errors.Join(err, aside.Sync(), aside.Close()); err != nil {
		return err
	}
	return j.events.Truncate(j.size)
}
