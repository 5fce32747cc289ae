package wire_test

import (
	"bytes"
	"math"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/wire"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

func TestSplitAndJoinKeepTheBytesAViewerDecodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := wiretest.History{Size: rapid.IntRange(0, 300).Draw(t, "size")}
		first := rapid.Uint64Range(1, 1<<40).Draw(t, "first")
		last := first + rapid.Uint64Range(0, 20).Draw(t, "more")
		at := rapid.Uint64Range(first-1, last).Draw(t, "at")
		sent := log.Span(first, last)
		whole := wiretest.Parse(sent).Batch

		through, after := whole.Split(at)
		var frame relayv1.WatchResponse
		if err := proto.Unmarshal(after.Data, &frame); err != nil || after.Prev != log.Cursor(at) ||
			!proto.Equal(&frame, &relayv1.WatchResponse{Events: sent.GetEvents()[at+1-first:]}) {
			t.Fatalf("the part after %d is %v (%v)", at, &frame, err)
		}
		joined, n := wire.Join([]wire.Batch{through, after, whole}, math.MaxInt)
		stored, err := wire.DecodeBatch(joined.Encode(nil))
		if err != nil || n != 2 || stored.Prev != whole.Prev || stored.Last != whole.Last || !bytes.Equal(stored.Data, whole.Data) {
			t.Fatalf("%d parts joined to %v (%v)", n, stored, err)
		}
	})
}

// One event that viewers could not decode would stop them all, for good.
func TestADamagedAppendIsRefusedOrStillDecodes(t *testing.T) {
	log := wiretest.History{Size: 3}
	intact := wire.Marshal(wiretest.Request(log.Of(log.Pin(7), log.State(8, 7), log.Event(9))))
	for at := range intact {
		for value := range 256 {
			damaged := bytes.Clone(intact)
			damaged[at] = byte(value)
			a, _, err := wire.ParseHostRequest(damaged)
			if err != nil || a == nil {
				continue
			}
			var frame relayv1.WatchResponse
			if err := proto.Unmarshal(a.Data, &frame); err != nil || uint64(len(frame.GetEvents())) != a.Len() || frame.GetEvents()[0].GetSeq() != a.Prev.Seq+1 {
				t.Fatalf("byte %d as %d was accepted, and a viewer gets %v (%v)", at, value, &frame, err)
			}
		}
	}
}
