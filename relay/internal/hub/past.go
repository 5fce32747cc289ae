package hub

import (
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

// pastBytes bounds the history that all of a node's feeds keep for newcomers.
const pastBytes = limits.Retention

// after returns a frame's worth of the events after seq. What one viewer reads
// from the store is kept a while for the next, since an audience arrives together.
// It lets go of the feed's lock while it reads.
func (f *feed) after(seq uint64) (wire.Batch, error) {
	for _, kept := range []*ring{&f.ring, f.past} {
		if b := kept.after(seq); b.Len() > 0 {
			return b, nil
		}
	}
	past := f.past
	f.mu.Unlock()
	// With half a frame, a large entry goes out as it is, not copied onto the next.
	b, err := store.ReadAfter(f.ctx, f.hub.store, f.session, seq, limits.Batch/2)
	f.mu.Lock()
	// If the past was forgotten meanwhile, these may be events of another history.
	follows := past == f.past && b.Len() > 0 && (past.bytes == 0 || past.head == b.Prev)
	if follows && len(f.viewers) > 1 && f.hub.pastBytes.Load() < pastBytes {
		f.changePast(func() { past.push(b) })
	}
	return b, err
}

func (f *feed) forgetPast() { f.changePast(func() { f.past = &ring{} }) }

// changePast keeps the node's total right.
func (f *feed) changePast(change func()) {
	before := f.past.bytes
	change()
	f.hub.pastBytes.Add(int64(f.past.bytes - before))
}
