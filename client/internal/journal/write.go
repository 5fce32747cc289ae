package journal

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"
)

const (
	// paceAbove is the backlog above which a healthy disk sets the pace.
	paceAbove = 512 << 10
	// stalledAfter is how long one write may take before the disk is unhealthy.
	stalledAfter = time.Second
	// MaxBacklog is how much waits in memory for an unhealthy disk.
	MaxBacklog = 256 << 20
	retryEvery = 250 * time.Millisecond
)

// Append queues the next entry for writing, and never waits.
func (j *Journal) Append(e Entry) {
	j.mu.Lock()
	j.pending = append(j.pending, e)
	j.backlog += e.weight()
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
		room = j.backlog < MaxBacklog
		return j.backlog <= paceAbove || j.fault != nil || !j.writing.IsZero() && time.Since(j.writing) > stalledAfter
	}
	if !ready() {
		ctx, cancel := context.WithTimeout(context.Background(), stalledAfter)
		defer cancel()
		_ = j.changed.Until(ctx, ready) // A time-out is the stall that we must not wait out.
	}
	return room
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

// flush writes all that is pending. Groups are bounded, so that a long backlog
// shows progress, and only a disk that has stalled looks stalled.
func (j *Journal) flush() error {
	for {
		group, weight := j.nextGroup()
		if len(group) == 0 {
			return nil
		}
		last, size, err := j.writeGroup(group)

		j.mu.Lock()
		j.fault, j.writing = err, time.Time{}
		if err == nil {
			j.last, j.size = last, size
			clear(j.pending[:len(group)])
			j.pending, j.backlog = j.pending[len(group):], j.backlog-weight
		}
		j.mu.Unlock()
		j.changed.Notify()
		if err != nil {
			return err
		}
	}
}

// nextGroup returns a copy of the oldest pending entries.
func (j *Journal) nextGroup() (group []Entry, weight int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	count := 0
	for ; count < min(len(j.pending), syncEvery) && weight <= paceAbove; count++ {
		weight += j.pending[count].weight()
	}
	if count > 0 {
		j.writing = time.Now()
	}
	return slices.Clone(j.pending[:count]), weight
}

// writeGroup writes at fixed offsets, so a retry repairs a partial write, and
// dirties again the pages that a failed sync may have given up on.
func (j *Journal) writeGroup(group []Entry) (last slot, size int64, _ error) {
	originalsSize, err := j.writeOriginals(group)
	if err != nil {
		return slot{}, 0, err
	}
	last, size = j.last, j.size
	slots := make([]byte, 0, int64(len(group))*slotSize)
	j.records.Reset(io.NewOffsetWriter(j.events, size))
	for _, e := range group {
		_, _ = j.records.Write(appendRecord(j.records.AvailableBuffer(), e)) // Flush reports it.
		last, size = last.next(e, size), size+int64(e.size())
		slots = appendSlot(slots, last)
	}
	if err = cmp.Or(j.records.Flush(), j.events.Sync()); err == nil {
		err = j.writeSlots(slots, last.seq)
	}
	if err == nil {
		j.originalsSize = originalsSize
	}
	return last, size, err
}

// weight is about how much memory a pending entry holds.
func (e Entry) weight() int {
	const overhead = 128
	return overhead + len(e.Body) + len(e.Original)
}
