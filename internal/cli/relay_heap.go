package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapFloor is how large a relay's heap may always grow. A relay passes on far
// more than it keeps, so Go's own floor of 4 MiB has it collecting all the time.
const heapFloor = 24 << 20

// keepHeapFloor sets the collector's pace anew after each collection, unless the
// operator has set it.
func keepHeapFloor() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	// Go's floor scales with the percentage, so a tiny heap needs no more than this.
	const goFloor = 4 << 20
	debug.SetGCPercent(max(100, int(100*heapFloor/max(live[0].Value.Uint64(), goFloor))-100))
	runtime.AddCleanup(new([32]byte), func(struct{}) { keepHeapFloor() }, struct{}{})
}
