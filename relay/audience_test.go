package relay_test

import (
	"fmt"
	"testing"

	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

// An audience of this size is written to in bursts, with rests between them.
func (s *session) crowd() (viewers audience) {
	for range 10 {
		viewers = append(viewers, s.watch(s.from(1))...)
	}
	return viewers
}

func TestABurstKeepsDraftsBetweenTheirEvents(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		viewers, h := s.crowd(), s.host(r.a, 1)
		h.store(story.Span(1, 1))
		viewers.expect(story, 1, 1)
		for seq := uint64(2); seq < 100; seq += 2 {
			h.append(story.Span(seq, seq))
			h.append(story.Span(seq+1, seq+1))
			h.draft(seq+1, fmt.Sprint("after ", seq+1))
		}
		for seq := uint64(2); seq < 100; seq += 2 {
			viewers.expect(story, seq, seq+1)
			viewers.notice(fmt.Sprint("after ", seq+1))
		}
	})
}

func TestNewcomersShareHistoryOnlyWhileItIsTrue(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s := r.session()
	s.host(r.a, 1).store(story.Span(1, 50))
	// A viewer past the head keeps the node's feed, and what that holds, alive.
	s.watch(s.after(story.Cursor(1000)))
	first := s.crowd()
	first.expect(story, 1, 50)
	s.watch(s.after(story.Cursor(20))).expect(story, 21, 50)

	// The new history is too large for the live ring, so a newcomer cannot start there.
	large := wiretest.History{Name: "large", Size: 200 << 10}
	r.redis.Do("FLUSHALL")
	h := s.host(r.a, 2)
	for seq := uint64(1); seq <= 50; seq += 5 {
		h.store(large.Span(seq, seq+4))
	}
	first.ended("HISTORY_CHANGED")
	s.watch(s.from(1)).expect(large, 1, 50)
}
