package wire

import (
	"maps"
	"slices"

	"github.com/perch/perch/internal/limits"
)

// Marks is what an append changes in a session's snapshot.
type Marks struct {
	// State is the new latest state event, or nil. With one, the stored pins
	// that are not in Keep go.
	State []byte
	Keep  []uint64
	// Pins are the events to pin, by number.
	Pins map[uint64][]byte
}

// Marks folds the base and then each event into one change.
func (a Append) Marks() Marks {
	if a.Plain {
		return Marks{}
	}
	m := Marks{Pins: map[uint64][]byte{}}
	if state := a.Base.GetState(); state != nil {
		m.State, m.Keep = Marshal(state), state.GetState().GetPinned()
	}
	for _, pinned := range a.Base.GetPinned() {
		m.Pins[pinned.GetSeq()] = Marshal(pinned)
	}
	var stateSeq uint64
	for e := range a.events() {
		if e.state != nil {
			m.State, m.Keep, stateSeq = e.message, e.state.GetPinned(), e.Seq
		}
		if e.pin {
			m.Pins[e.Seq] = e.message
		}
	}
	m.Keep = m.Keep[:min(len(m.Keep), limits.Pins)]
	maps.DeleteFunc(m.Pins, func(seq uint64, _ []byte) bool { return seq < stateSeq && !slices.Contains(m.Keep, seq) })
	return m
}
