package hub

import (
	"sort"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/relay/internal/wire"
)

const (
	// ringBytes bounds a feed's live ring. A viewer that is further behind reads the store.
	ringBytes = 4 << 20
	// ringBeats is how many heartbeats a generation lasts. A batch goes after two
	// generations, so a quiet session holds nothing.
	ringBeats = 5
	// batchOverhead is what a batch costs beside its data.
	batchOverhead = 96
)

// ring holds an unbroken run of batches, which ends at its head.
type ring struct {
	head    wire.Cursor
	batches []wire.Batch
	bytes   int
	beats   int
	// old is where the previous generation ends.
	old uint64
}

func (r *ring) push(b wire.Batch) {
	r.head = b.Last
	r.batches = append(r.batches, b)
	r.bytes += len(b.Data) + batchOverhead
}

func (r *ring) limit(bytes int) {
	for r.bytes > bytes {
		r.pop()
	}
}

func (r *ring) pop() {
	r.bytes -= len(r.batches[0].Data) + batchOverhead
	r.batches[0] = wire.Batch{}
	if r.batches = r.batches[1:]; len(r.batches) == 0 {
		r.batches = nil
	}
}

func (r *ring) age() {
	if r.beats++; r.beats%ringBeats != 0 {
		return
	}
	for len(r.batches) > 0 && r.batches[0].Last.Seq <= r.old {
		r.pop()
	}
	r.old = r.head.Seq
}

// after returns a frame's worth of the events after seq, or none if the ring
// does not reach back that far.
func (r *ring) after(seq uint64) wire.Batch {
	if len(r.batches) == 0 || seq < r.batches[0].Prev.Seq {
		return wire.Batch{}
	}
	i := sort.Search(len(r.batches), func(i int) bool { return r.batches[i].Last.Seq > seq })
	b, _ := wire.Join(r.batches[i:], limits.Batch)
	_, b = b.Split(seq)
	return b
}
