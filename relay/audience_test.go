package relay_test

import (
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
		// While the audience settles, a feed looks at the store, where it may find events
		// ahead of the drafts between them. Those drafts are late, but never early or lost.
		head := uint64(1)
		r.await("a burst with no late draft", func() bool {
			first := head
			for ; head < first+100; head += 2 {
				h.append(story.Span(head+1, head+1))
				h.append(story.Span(head+2, head+2))
				h.draft(head+2, "draft")
			}
			late := false
			for _, v := range viewers {
				for seen, due := first, first+2; due <= head; {
					frame, err := v.frame()
					r.ok(err)
					for _, event := range frame.GetEvents() {
						seen++
						equal(r, "the next event", event.GetSeq(), seen)
					}
					if draft := frame.GetDraft(); draft != nil {
						equal(r, "the next draft", draft.GetAfterSeq(), due)
						equal(r, "the draft is early", seen < due, false)
						late, due = late || seen > due, due+2
					}
				}
			}
			return !late
		})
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
