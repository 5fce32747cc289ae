package uuidset_test

import (
	"slices"
	"testing"
	"uuid"

	"pgregory.net/rapid"

	"github.com/perch/perch/internal/uuidset"
)

func TestSetAgreesWithAPlainQueue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		capacity := rapid.IntRange(1, 8).Draw(t, "capacity")
		set := uuidset.New[int](capacity)
		var queue []byte
		values := map[byte]int{}
		for step, n := range rapid.SliceOf(rapid.ByteRange(0, 15)).Draw(t, "adds") {
			wantEvicted, wantOK := 0, false
			if !slices.Contains(queue, n) {
				queue = append(queue, n)
			}
			if len(queue) > capacity {
				wantEvicted, wantOK, queue = values[queue[0]], true, queue[1:]
			}
			values[n] = step
			if evicted, ok := set.Add(uuid.UUID{n}, step); evicted != wantEvicted || ok != wantOK {
				t.Fatalf("Add(%d) evicted %d, %v; want %d, %v", n, evicted, ok, wantEvicted, wantOK)
			}
			for other := range byte(16) {
				value, ok := set.Get(uuid.UUID{other})
				if ok != slices.Contains(queue, other) || ok && value != values[other] {
					t.Fatalf("Get(%d) = %d, %v with %v present", other, value, ok, queue)
				}
			}
			if set.Len() != len(queue) {
				t.Fatalf("Len() = %d, want %d", set.Len(), len(queue))
			}
		}
	})
}
