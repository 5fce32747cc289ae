package relay_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"uuid"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/testkit/proxy"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
	"github.com/perch/perch/relay/internal/wire/wiretest"
)

func TestRepeatedAppendsAreStoredOnce(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		viewers, h := s.watch(s.from(1)), s.host(r.a, 1)
		for _, span := range [][2]uint64{{1, 5}, {1, 5}, {2, 3}, {4, 8}, {9, 9}} {
			h.store(story.Span(span[0], span[1]))
		}
		h.beat(story.Cursor(9))
		h.stored(9)
		h.draft(9, "end")
		viewers.expect(story, 1, 9)
		viewers.notice("end")
	})
}

func TestWhatDoesNotFitTheLogIsAnsweredWithItsHead(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		s.host(r.a, 1).store(story.Span(1, 5))
		for i, misfit := range []func(*host){
			func(h *host) { h.append(story.Span(7, 8)) },
			func(h *host) { h.append(rewrite.Span(6, 8)) },
			func(h *host) { h.append(rewrite.Span(4, 8)) },
			func(h *host) { h.append(rewrite.Span(2, 3)) },
			func(h *host) { h.beat(story.Cursor(6)) },
			func(h *host) { h.beat(rewrite.Cursor(5)) },
		} {
			h := s.host(r.b, uint64(2+i))
			equal(r, "the head is unchanged", proto.Equal(h.welcome.GetHead(), story.Cursor(5).Proto()), true)
			misfit(h)
			equal(r, "the resend names the head", proto.Equal(h.resend().GetHead(), story.Cursor(5).Proto()), true)
			h.append(story.Span(6, 6)) // Ignored until the host reconnects.
			h.hangUp()
		}
		equal(r, "the head", s.host(r.a, 99).welcome.GetHead().GetSeq(), 5)
	})
}

func TestEpochsDecideWhoHosts(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		try := func(run uint64, runID string, attempt, start uint64) error {
			return second(s.dial(r.as(s.owner), r.b, s.hello(run, runID, attempt, start)))
		}
		first := s.host(r.a, 5)
		r.refused(try(1, "first", 4, 0), "STALE_ATTEMPT")
		r.refused(try(1, "rival", 9, 0), "SUPERSEDED")
		first.store(story.Span(1, 10))
		r.refused(try(2, "old copy", 1, 7), "DIVERGED")
		first.store(story.Span(11, 11))

		r.refused(try(2, "second", 1, 11), "OK")
		r.refused(first.end(), "SUPERSEDED")
		r.refused(try(1, "first", 6, 0), "SUPERSEDED")
	})
}

func TestANewConnectionTakesOverFromAStalledOne(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s, path := r.session(), proxy.Start(r, r.a.addr)
		old := s.host(r.via(r.a, path.Addr()), 1)
		old.store(story.Span(1, 3))
		viewers := s.watch(s.from(1))
		path.Stall(proxy.All)
		late := rewrite.Span(4, 6)
		late.PreviousId = story.Event(3).GetId()
		old.append(late)
		old.draft(3, "late")

		current := s.host(r.b, 2)
		path.Heal()
		r.refused(old.end(), "STALE_ATTEMPT")
		current.store(story.Span(4, 5))
		viewers.expect(story, 1, 5)
	})
}

func TestBadMessagesEndAHostsStreamWithTheCause(t *testing.T) {
	r := onDisk(t, relay.Config{})
	s := r.session()
	huge := wiretest.History{Size: limits.Event}
	for i, c := range []struct {
		send   *relayv1.HostRequest
		reason string
	}{
		{wiretest.Request(&relayv1.Append{}), "INVALID"},
		{wiretest.Request(story.Of(story.Event(1), story.Event(3))), "INVALID"},
		{wiretest.Request(&relayv1.Append{Events: []*relayv1.Event{{Seq: 1, Id: []byte("short")}}}), "INVALID"},
		{wiretest.Request(&relayv1.Append{Events: []*relayv1.Event{story.Event(2)}}), "INVALID"},
		{wiretest.Request(huge.Span(1, 1)), "TOO_LARGE"},
		{&relayv1.HostRequest{Body: &relayv1.HostRequest_Draft{Draft: &relayv1.Draft{Sealed: huge.Event(1).GetSealed()}}}, "TOO_LARGE"},
		{&relayv1.HostRequest{Body: &relayv1.HostRequest_Hello{Hello: s.hello(1, "first", 1, 0)}}, "INVALID"},
	} {
		h := s.host(r.a, uint64(i))
		h.send(c.send)
		r.refused(h.end(), c.reason)
	}
	future := s.hello(1, "first", 99, 0)
	future.Protocol.Version++
	r.refused(second(s.dial(r.as(s.owner), r.a, future)), "VERSION")
	equal(r, "the refusals counted", r.a.metric(`perch_refusals_total{call="Host",reason="too_large"}`), 2)
}

func TestCommandsWaitUntilTheHostTakesThem(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		guest := s.link(relayv1.Role_ROLE_PROMPT, time.Hour)
		first, promoted := s.command("first"), s.command("claims to be the owner")
		first.Command.AgeMs = 1000
		r.ok(second(r.b.Send(r.as(s.owner), first)))
		r.ok(second(r.b.Send(r.as(r.token(guest)), promoted)))
		time.Sleep(30 * time.Millisecond)

		upload := s.hello(1, "first", 1, 0)
		upload.UploadOnly = true
		uploader, err := s.dial(r.as(s.owner), r.a, upload)
		r.ok(err)
		uploader.store(story.Span(1, 1))
		equal(r, "an uploader is online", s.watch(s.from(1))[0].opened.GetPresence().GetHostOnline(), false)
		uploader.hangUp()
		for _, response := range uploader.skipped {
			equal(r, "a delivery to an uploader", response.GetDelivery(), nil)
		}

		h := s.host(r.a, 2)
		one := h.delivery()
		equal(r, "the first command", one.GetCommand().GetId(), first.GetCommand().GetId())
		equal(r, "the wait is added to the age", one.GetCommand().GetAgeMs() >= 1030, true)
		equal(r, "a link's command names the link", proto.Equal(h.delivery().GetCommand().GetSender(), guest.sender), true)
		h.take(one)
		h.hangUp()

		h = s.host(r.a, 3)
		equal(r, "the command that was not taken", h.delivery().GetCommand().GetId(), promoted.GetCommand().GetId())
		largest := s.command(strings.Repeat("x", limits.Command-200))
		r.ok(second(r.b.Send(r.as(s.owner), largest)))
		equal(r, "the live command", h.delivery().GetCommand().GetId(), largest.GetCommand().GetId())
	})
}

func TestSendRefusesWhatCannotBeDelivered(t *testing.T) {
	r := onDisk(t, relay.Config{})
	s := r.session()
	send := func(token string, request *relayv1.SendRequest) error { return second(r.a.Send(r.as(token), request)) }
	err := send(r.token(s.link(relayv1.Role_ROLE_VIEW, time.Hour)), s.command("hello"))
	equal(r, fmt.Sprint(err, " says viewer-only"), strings.Contains(err.Error(), "viewer-only"), true)
	r.refused(send(s.owner, s.command("")), "INVALID")
	r.refused(send(s.owner, s.command(strings.Repeat("x", limits.Command))), "TOO_LARGE")
	forged := s.command("hello")
	forged.Command.Sender = r.device("ann").sender
	r.refused(send(s.owner, forged), "FORBIDDEN")

	large := s.command(strings.Repeat("x", limits.Inbox/4-200))
	for range 4 {
		r.ok(send(s.owner, large))
	}
	r.refused(send(s.owner, large), "BUSY")
}

func TestAReplyReachesOnlyItsViewer(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		h, request := s.host(r.a, 1), s.from(1)
		others := s.watch(request)
		request.ViewerId = uuid.New().String()
		askers := s.watch(request)
		h.send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Reply{Reply: &relayv1.Reply{ViewerId: request.GetViewerId(), Sealed: sealed("answer")}}})
		h.draft(0, "for all")
		askers.notice("answer")
		append(askers, others...).notice("for all")
	})
}

func TestTheHostKnowsItsAudience(t *testing.T) {
	onBothStores(t, relay.Config{}, func(r *rig) {
		s := r.session()
		h := s.host(r.a, 1)
		equal(r, "somebody joined", h.audience(0).GetJoined(), false)
		first := s.watchAs(s.owner, watchGRPC, r.a, s.from(1))
		equal(r, "somebody joined", h.audience(1).GetJoined(), true)

		guest, start := s.link(relayv1.Role_ROLE_VIEW, time.Hour), time.Now()
		token := r.token(guest)
		var crowd audience
		for range 100 {
			crowd = append(crowd, s.watchAs(token, watchSocket, r.b, s.from(1)))
		}
		reports := 1
		var last *relayv1.Audience
		for ; last.GetViewers() != 101; reports++ {
			last = h.must(func(r *relayv1.HostResponse) bool { return r.GetAudience() != nil }).GetAudience()
		}
		equal(r, fmt.Sprint(reports, " reports are few"), reports <= 3+int(time.Since(start)/(200*time.Millisecond)), true)
		streams := map[string]uint32{}
		for _, w := range last.GetWatchers() {
			streams[w.GetSender().GetName()] = w.GetStreams()
		}
		equal(r, "the watchers", fmt.Sprint(streams), "map[ann's laptop:1 guest:100]")

		crowd.close()
		equal(r, "somebody joined", h.audience(1).GetJoined(), false)
		first.close()
		h.audience(0)
	})
}

func TestAHalfOpenConnectionIsNoticed(t *testing.T) {
	onBothStores(t, relay.Config{Heartbeat: quickBeat}, func(r *rig) {
		s, path := r.session(), proxy.Start(r, r.a.addr)
		behind := r.via(r.a, path.Addr())
		viewers := s.watch(s.from(1))
		for _, w := range watchers {
			s.watchAs(s.owner, w, behind, s.from(1))
		}
		s.host(behind, 1)
		path.HalfOpen(proxy.All)
		sharing := 0
		if r.a == r.b {
			sharing = len(viewers)
		}
		r.await("the dead streams to end", func() bool {
			return r.a.metric("perch_hosts")+r.a.metric("perch_viewers") == float64(sharing)
		})
		equal(r, "the live viewers", r.b.metric("perch_viewers"), 2)
		equal(r, "the silent hosts", r.a.metric(`perch_drops_total{reason="silent_host"}`), 1)
		equal(r, "the host is online", s.watch(s.from(1))[0].opened.GetPresence().GetHostOnline(), false)
	})
}
