package relay_test

import (
	"fmt"
	"testing"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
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

// No timer helps here: a node must hear that it has lost the host, and listen again.
func TestViewersOnBothNodesFollowAHostThatKeepsChangingNodes(t *testing.T) {
	r := onRedis(t, relay.Config{})
	s := r.session()
	viewers := append(s.crowd(), s.watchAs(s.owner, watchSocket, r.a, s.from(1)))
	for i, n := range []*node{r.a, r.b, r.a, r.a, r.b, r.b, r.a, r.b} {
		// The earlier connection is left open, as after a change of network.
		h, last := s.host(n, uint64(i+1)), uint64(3*i+3)
		h.append(story.Span(last-2, last-2))
		h.append(story.Span(last-1, last-1))
		h.store(story.Span(last, last))
		viewers.expect(story, last-2, last)
	}
	r.ok(second(r.a.DeleteSession(r.as(s.owner), &relayv1.DeleteSessionRequest{SessionId: s.id})))
	viewers.ended("NOT_FOUND")
}
