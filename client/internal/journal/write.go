package journal

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/perch/perch/client/internal/home"
)

const (
	// paceAbove is the backlog above which a healthy disk sets the pace.
	paceAbove = 2 << 20
	// stalledAfter is how long one write may take before the disk is unhealthy.
	stalledAfter = time.Second
	// maxBacklog is how much waits in memory for an unhealthy disk.
	maxBacklog = 256 << 20
	retryEvery = 250 * time.Millisecond
)

// Append queues the next entry for writing, and never waits.
func (j *Journal) Append(e Entry) {
	j.mu.Lock()
	j.pending = append(j.pending, e)
	j.backlog += e.size() + len(e.Whole)
	j.mu.Unlock()
	j.appended.Notify()
}

// Pace keeps a fast producer from running far ahead of a healthy disk. It never
// waits for a disk that is failing or stalled, and then reports whether memory
// has room for more.
func (j *Journal) Pace() (room bool) {
	ready := func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		room = j.backlog < maxBacklog
		return j.backlog <= paceAbove || j.fault != nil || !j.writing.IsZero() && time.Since(j.writing) > stalledAfter
	}
	if !ready() {
		ctx, cancel := context.WithTimeout(context.Background(), stalledAfter)
		defer cancel()
		_ = j.changed.Until(ctx, ready) // A time-out is the stall that we must not wait out.
	}
	return room
}

// Synced returns the last number that is safe on disk.
func (j *Journal) Synced() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.synced
}

// Fault returns why the journal cannot be written at present, or nil. It keeps
// the entries and keeps trying.
func (j *Journal) Fault() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.fault
}

// write flushes until ctx ends. Whatever is appended during one sync forms the
// next group, so a lone event never waits and a burst shares its syncs.
func (j *Journal) write(ctx context.Context) {
	for ctx.Err() == nil {
		appended := j.appended.Next()
		var retry <-chan time.Time
		if j.flush() != nil {
			appended, retry = nil, time.After(retryEvery)
		}
		select {
		case <-appended:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func (j *Journal) flush() error {
	j.mu.Lock()
	group, groupBytes, offset := j.pending, j.backlog, j.size
	if len(group) == 0 {
		j.mu.Unlock()
		return nil
	}
	j.writing = time.Now()
	j.mu.Unlock()

	end, err := j.writeGroup(group, offset)

	j.mu.Lock()
	j.fault, j.writing = err, time.Time{}
	if err == nil {
		j.synced, j.size = group[len(group)-1].Seq, end
		j.pending, j.backlog = slices.Clone(j.pending[len(group):]), j.backlog-groupBytes
	}
	j.mu.Unlock()
	j.changed.Notify()
	return err
}

// writeGroup writes at fixed offsets, so a retry repairs a partial write, and
// dirties again the pages that a failed sync may have given up on.
func (j *Journal) writeGroup(group []Entry, offset int64) (end int64, err error) {
	var records, slots []byte
	for i, e := range group {
		if e.Whole != nil {
			if err := j.writeWhole(e); err != nil {
				return 0, err
			}
		}
		slots = binary.BigEndian.AppendUint64(slots, uint64(newSlot(offset+int64(len(records)), e.Class)))
		records = appendRecord(records, e)
		if len(records) >= paceAbove || i == len(group)-1 {
			if _, err := j.events.WriteAt(records, offset); err != nil {
				return 0, err
			}
			offset, records = offset+int64(len(records)), records[:0]
		}
	}
	if err := j.events.Sync(); err != nil {
		return 0, err
	}
	_, err = j.index.WriteAt(slots, int64(group[0].Seq-1)*slotSize)
	return offset, err
}

func (j *Journal) writeWhole(e Entry) error {
	file, err := os.OpenFile(j.wholePath(e.Seq), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer home.SyncDir(j.path("whole"))
	if _, err = file.Write(e.Whole); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (j *Journal) wholePath(seq uint64) string { return j.path("whole", strconv.FormatUint(seq, 10)) }
