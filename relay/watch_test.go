package relay_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/perch/perch/internal/testkit/need"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

func numbers(events ...*relayv1.Event) (seqs []uint64) {
	for _, e := range events {
		seqs = append(seqs, e.GetSeq())
	}
	return seqs
}

func TestAViewerStartsWhereItAsks(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		early := s.watch(s.tail(3))
		equal(r, "the head of a session with no host", early[0].opened.GetHeadSeq(), 0)
		h := s.host(r.a, 1)
		early.presence(true)
		h.store(story.Span(1, 6))
		h.store(story.Span(7, 10))

		starts := map[uint64]audience{
			1:  append(append(s.watch(s.tail(50)), s.watch(&relayv1.WatchRequest{Protocol: version(), SessionId: s.id})...), early...),
			5:  append(s.watch(s.from(5)), s.watch(s.after(story.Cursor(4)))...),
			6:  s.watch(s.tail(5)),
			11: append(s.watch(s.tail(0)), s.watch(s.after(story.Cursor(10)))...),
			14: append(s.watch(s.from(14)), s.watch(s.after(story.Cursor(13)))...),
		}
		h.store(story.Span(11, 15))
		for first, viewers := range starts {
			viewers.expect(story, first, 15)
		}
		h.hangUp()
		early.presence(false)
	})
}

func TestViewersWhoJoinABusySessionMissNothing(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		const rounds, each = 20, 100
		s := r.session()
		h := s.host(r.a, 1)
		var viewers audience
		for seq := uint64(1); seq <= rounds*each; seq++ {
			if h.append(story.Span(seq, seq)); seq%each == 1 {
				viewers = append(viewers, s.watch(s.from(1))...)
			}
		}
		viewers.expect(story, 1, rounds*each)
	})
}

func TestADraftNeverComesBeforeItsEvent(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		h, viewers := s.host(r.a, 1), s.watch(s.from(1))
		h.draft(1, "too early")
		h.draft(0, "start")
		viewers.notice("start")
		for seq := uint64(1); seq <= 200; seq++ {
			h.append(story.Span(seq, seq))
			h.draft(seq, fmt.Sprint("after ", seq))
		}
		// Later events may overtake a draft, when the feed reads them from the store.
		for _, v := range viewers {
			for seq := 1; seq <= 200; {
				frame, err := v.frame()
				v.ok(err)
				if v.events = append(v.events, frame.GetEvents()...); frame.GetDraft() != nil {
					equal(r, "the draft", string(frame.GetDraft().GetSealed().GetPayload()), fmt.Sprint("after ", seq))
					equal(r, "whether its event came first", len(v.events) >= seq, true)
					seq++
				}
			}
		}
		viewers.expect(story, 1, 200)
		equal(r, "the drafts dropped", r.b.metric(`perch_drops_total{reason="draft_before_its_event"}`), 1)
	})
}

func TestRetentionTrimsTheLogButNotWhatANewcomerNeeds(t *testing.T) {
	onBothStores(t, relay.Config{RetentionBytes: 20_000}, func(r *rig) {
		s := r.session()
		h := s.host(r.a, 1)
		h.store(story.Of(story.Pin(1), story.Pin(2), story.State(3, 2), story.Pin(4)))
		for seq := uint64(5); seq < 1005; seq += 50 {
			h.store(story.Span(seq, seq+49))
		}
		viewers := s.watch(s.from(1))
		opened := viewers[0].opened
		equal(r, "the state and pins", fmt.Sprint(numbers(opened.GetSnapshot().GetState()), numbers(opened.GetSnapshot().GetPinned()...)), "[3] [2 4]")
		equal(r, "the first number kept", opened.GetFirstSeq(), 855)
		viewers.expect(story, 855, 1004)
		s.watch(s.after(story.Cursor(854))).expect(story, 855, 1004)
		for _, w := range allWatchers {
			r.refused(second(w(r, r.b, s.owner, s.after(story.Cursor(853)))), "TRIMMED")
			r.refused(second(w(r, r.b, s.owner, s.after(rewrite.Cursor(900)))), "HISTORY_CHANGED")
			r.refused(second(w(r, r.b, s.owner, s.after(rewrite.Cursor(1004)))), "HISTORY_CHANGED")
		}

		waiting := s.watch(s.after(rewrite.Cursor(1010)))
		h.store(story.Span(1005, 1020))
		waiting.ended("HISTORY_CHANGED")

		viewers.expect(story, 1005, 1020)
		based := story.Span(5000, 5001)
		based.Base = &relayv1.Snapshot{State: story.State(4000)}
		h.store(based)
		viewers.ended("TRIMMED")
		equal(r, "the state after a base", s.watch(s.tail(1))[0].opened.GetSnapshot().GetState().GetSeq(), 4000)
	})
}

func TestHistoryPagesBackToTheStart(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		for _, log := range []wiretest.History{story, {Name: "large", Size: 200_000}} {
			s := r.session()
			h := s.host(r.a, 1)
			h.store(log.Span(1, 10))
			h.store(log.Span(11, 20))
			h.store(log.Span(21, 23))
			for before, next := uint64(0), uint64(24); next > 1; before = next {
				page, err := r.b.History(r.as(s.owner), &relayv1.HistoryRequest{SessionId: s.id, BeforeSeq: before, Limit: 4})
				r.ok(err)
				got := numbers(page.GetEvents()...)
				if len(got) == 0 || len(got) > 4 || got[len(got)-1] != next-1 || log == story && len(got) != int(min(4, next-1)) {
					r.Fatalf("the page before %d is %v", before, got)
				}
				equal(r, "the next id", string(page.GetNextId()), string(log.Cursor(before).Proto().GetId()))
				next = got[0]
			}
		}
	})
}

func TestSessionsAreListedAndDeleted(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		ann, bob := r.device("ann"), r.sessionOf(r.device("bob"))
		bob.host(r.a, 1)
		var made []*host
		for range 3 {
			time.Sleep(2 * time.Millisecond) // The order is by the millisecond.
			h := r.sessionOf(ann).host(r.a, 1)
			h.store(story.Of(story.State(1), story.Event(2)))
			made = append(made, h)
		}
		list := func() (lines []string) {
			for request := (&relayv1.ListSessionsRequest{Limit: 2}); ; {
				page, err := r.b.ListSessions(r.as(r.token(ann)), request)
				r.ok(err)
				for _, s := range page.GetSessions() {
					lines = append(lines, fmt.Sprint(s.GetSessionId(), s.GetHeadSeq(), s.GetState().GetSeq(), s.GetPresence().GetHostOnline()))
				}
				if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
					return lines
				}
			}
		}
		made[0].hangUp()
		line := func(i int) string { return fmt.Sprint(made[i].id, 2, 1, i > 0) }
		equal(r, "the list", fmt.Sprint(list()), fmt.Sprint([]string{line(2), line(1), line(0)}))

		s := made[1].session
		link, viewers := s.link(relayv1.Role_ROLE_VIEW, time.Hour), s.watch(s.tail(0))
		made[1].audience(2)
		r.ok(second(r.b.DeleteSession(r.as(s.owner), &relayv1.DeleteSessionRequest{SessionId: s.id})))
		viewers.ended("NOT_FOUND")
		r.refused(made[1].end(), "NOT_FOUND")
		r.refused(second(r.issue(link, "", nil)), "BAD_CREDENTIAL")
		r.refused(second(r.issue(ann, s.id, nil)), "NOT_FOUND")
		equal(r, "the list", fmt.Sprint(list()), fmt.Sprint([]string{line(2), line(0)}))
	})
}

func TestARestartKeepsEverythingAndSurvivesTheLossOfEvents(t *testing.T) {
	r := onDisk(t, relay.Config{})
	s := r.session()
	s.host(r.a, 1).store(story.Span(1, 5))
	r.ok(second(r.a.Send(r.as(s.owner), s.command("waiting"))))
	restart := func(between func()) {
		r.ok(r.a.Shutdown(context.Background()))
		between()
		r.a = r.start(r.config)
		r.b = r.a
	}
	restart(func() {})
	s.watch(s.from(1)).expect(story, 1, 5)
	equal(r, "the command", string(s.host(r.a, 2).delivery().GetCommand().GetSealed().GetPayload()), "waiting")

	restart(func() { r.ok(os.RemoveAll(filepath.Join(r.config.DataDir, "events"))) })
	r.ok(second(r.issue(s.by, s.id, s.claim)))
	same, other := s.watch(s.after(story.Cursor(5))), s.watch(s.after(rewrite.Cursor(5)))
	h := s.host(r.a, 3)
	equal(r, "the head", h.welcome.GetHead().GetSeq(), 0)
	h.store(story.Span(1, 5))
	other.ended("HISTORY_CHANGED")
	h.store(story.Span(6, 7))
	same.expect(story, 6, 7)
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// streamPastFrozenViewers measures the heap, so nothing runs beside it.
func streamPastFrozenViewers(t *testing.T, megabytes uint64) {
	r := newRig(t, relay.Config{DataDir: t.TempDir(), RetentionBytes: 48 << 20})
	r.patience *= 2
	r.a = r.start(r.config)
	r.b = r.a
	s, log := r.session(), wiretest.History{Name: "large", Size: 1 << 17}
	h := s.host(r.a, 1)
	frozen := audience{s.watchAs(s.owner, watchGRPC, r.via(r.a, r.a.addr), s.from(1)), s.watchAs(s.owner, watchSocket, r.a, s.from(1))}
	frozen = append(frozen, s.watchAs(s.owner, watchTunnel, r.a, s.from(1)), s.watchAs(s.owner, watchEvents, r.a, s.from(1)))
	reading, before := s.watch(s.from(1)), heap()
	for seq := uint64(1); seq <= 8*megabytes; seq += 8 {
		h.store(log.Span(seq, seq+7))
		h.draft(seq+7, string(make([]byte, 1<<17)))
		reading.expect(log, seq, seq+7)
		reading.notice(string(make([]byte, 1<<17)))
	}
	if grown := heap() - before; grown > 24<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	}
	for _, v := range frozen {
		var next uint64 = 1
		var err error
		for err == nil && next <= 8*megabytes {
			var frame *relayv1.WatchResponse
			frame, err = v.frame()
			for _, e := range frame.GetEvents() {
				equal(r, "the next event", e.GetSeq(), next)
				next++
			}
		}
		r.refused(err, map[bool]string{true: "OK", false: "TRIMMED"}[megabytes < 48])
	}
}

func TestAFrozenViewerCostsLittleAndLosesNothing(t *testing.T) { streamPastFrozenViewers(t, 40) }

func TestHeavyAFrozenViewerCostsLittleWhileAGigabytePasses(t *testing.T) {
	need.Heavy(t)
	streamPastFrozenViewers(t, 1024)
}

func TestReconnectsLeaveNothingBehind(t *testing.T) {
	r := newRig(t, relay.Config{DataDir: t.TempDir()})
	r.a = r.start(r.config)
	r.b = r.a
	s := r.session()
	s.host(r.a, 1).store(story.Span(1, 3))
	before := runtime.NumGoroutine()
	// The rig keeps each connection until the test ends, so a round has its own.
	reconnect := func(times int) int64 {
		t.Run("round", func(t *testing.T) {
			rig, round := *r, *s
			rig.T, round.rig = t, &rig
			for range times {
				viewers := round.watch(s.from(1))
				viewers.expect(story, 1, 3)
				viewers.close()
			}
		})
		r.await("the goroutines to end", func() bool { return runtime.NumGoroutine() <= before && r.a.Streams() == 1 })
		return heap()
	}
	warm := reconnect(50)
	if grown := reconnect(500) - warm; grown > 256<<10 {
		t.Errorf("1,000 reconnects left %d KiB", grown>>10)
	}
	equal(r, "the feeds left", r.a.metric("perch_watched_sessions"), 0)
}
