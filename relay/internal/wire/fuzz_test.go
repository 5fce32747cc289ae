package wire_test

import (
	"math"
	"testing"

	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/wire"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

// Whatever is accepted from a host, the relay and a viewer read alike.
func FuzzHostRequest(f *testing.F) {
	log := wiretest.History{Size: 3}
	based := log.Of(log.Pin(7), log.State(8, 7), log.Event(9))
	f.Add(wire.Marshal(wiretest.Request(based)))
	based.Base = &relayv1.Snapshot{State: log.State(5, 4), Pinned: []*relayv1.Event{log.Pin(4)}}
	f.Add(wire.Marshal(wiretest.Request(based)))
	f.Add(wire.Marshal(&relayv1.HostRequest{Body: &relayv1.HostRequest_Draft{Draft: &relayv1.Draft{AfterSeq: 1}}}))
	f.Fuzz(func(t *testing.T, message []byte) {
		a, _, err := wire.ParseHostRequest(message)
		if err != nil && relayv1.RefusalOf(err) == nil {
			t.Fatalf("%v is no refusal", err)
		}
		if a == nil || err != nil {
			return
		}
		var frame relayv1.WatchResponse
		if err := proto.Unmarshal(a.Data, &frame); err != nil || uint64(len(frame.GetEvents())) != a.Len() {
			t.Fatalf("a viewer gets %v (%v), want %d events", &frame, err, a.Len())
		}
		for i, e := range frame.GetEvents() {
			through, after := a.Split(e.GetSeq())
			joined, _ := wire.Join([]wire.Batch{through, after}, math.MaxInt)
			if e.GetSeq() != a.Prev.Seq+uint64(i)+1 || string(through.Last.ID[:]) != string(e.GetId()) || string(joined.Data) != string(a.Data) {
				t.Fatalf("event %d is %v, and the relay cuts at %v", i, e, through.Last)
			}
		}
		marks := a.Marks()
		for seq, encoded := range marks.Pins {
			if e := (&relayv1.Event{}); proto.Unmarshal(encoded, e) != nil || e.GetSeq() != seq {
				t.Fatalf("pin %d is %v", seq, e)
			}
		}
		if err := proto.Unmarshal(marks.State, &relayv1.Event{}); err != nil {
			t.Fatalf("the state does not decode: %v", err)
		}
	})
}

func FuzzStoredBatch(f *testing.F) {
	f.Add(wiretest.Parse(wiretest.History{Size: 3}.Span(2, 4)).Encode(nil), uint64(3))
	f.Fuzz(func(t *testing.T, stored []byte, at uint64) {
		if b, err := wire.DecodeBatch(stored); err == nil {
			if through, after := b.Split(at); string(through.Data)+string(after.Data) != string(b.Data) {
				t.Fatalf("cutting at %d changed the bytes", at)
			}
		}
	})
}
