package client_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func TestAnEventIsWholeUpToItsLimitAndShortenedPastIt(t *testing.T) {
	s := newStage(t)
	p := s.host()
	v := s.watch(p.host.ID(), client.WatchOptions{From: 1})
	reply := func(size int) *sessionv1.Event {
		const wrapping = 10
		text := strings.Repeat("x ", size)[:size-wrapping]
		event := &sessionv1.Event{TimeUnixMs: 1, Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{Text: text}}}
		if proto.Size(event) != size {
			t.Fatalf("made an event of %d bytes, not %d", proto.Size(event), size)
		}
		return event
	}
	for i, size := range []int{fit.MaxBody, fit.MaxBody + 1, limits.Event, limits.Event + 1} {
		p.Emit(reply(size))
		s.await("the reply", func() bool { return len(v.replies()) > i })
		at := slices.IndexFunc(v.log(), func(e *sessionv1.Event) bool { return e.GetReply().GetText() == v.replies()[i] })
		shown, want := v.log()[at], reply(size).GetReply().GetText()
		if past := size > fit.MaxBody; shown.GetShortened() != past || strings.Contains(shown.GetReply().GetText(), "bytes left out") != past {
			t.Errorf("%d bytes: shortened is %v", size, shown.GetShortened())
		}
		if proto.Size(shown) > limits.Event || must(v.Whole(s.ctx(), shown.GetSeq())).GetReply().GetText() != want {
			t.Errorf("%d bytes: %d were sent, or the whole differs", size, proto.Size(shown))
		}
	}

	fromTheFuture := &sessionv1.Event{}
	fromTheFuture.ProtoReflect().SetUnknown(slices.Repeat([]byte{9 << 3, 1}, limits.Event))
	p.Emit(fromTheFuture)
	p.Reply("after")
	s.awaitReply(v, "after")
}

func TestACommandIsTakenUpToItsLimitAndRefusedPastIt(t *testing.T) {
	s := newStage(t)
	p := s.host()
	p.Reply("ready")
	s.awaitReply(s.watch(p.host.ID(), client.WatchOptions{From: 1}), "ready")
	v := s.watch(p.host.ID()[:6], client.WatchOptions{})
	text := strings.Repeat("x ", limits.Command)
	for _, way := range []struct {
		name string
		do   func(context.Context, *sessionv1.Command) (*sessionv1.Receipt, error)
		// wrapping is the prompt's tags and lengths, and from a viewer the run's id,
		// the last number seen, the seal and room for the envelope.
		wrapping int
	}{{"a viewer", v.Do, 10 + 38 + 2 + 28 + 1024}, {"the keyboard", p.host.Do, 10}} {
		largest := text[:limits.Command-way.wrapping]
		if _, err := way.do(s.ctx(), prompt(largest+"x")); err == nil || !strings.Contains(err.Error(), "8 MiB") {
			t.Errorf("from %s, past the limit: %v", way.name, err)
		}
		must(way.do(s.ctx(), prompt(largest)))
		s.await("the largest prompt", func() bool { return slices.Contains(p.heard(), largest) })
	}
	if len(p.heard()) != 2 {
		t.Errorf("the agent heard %d prompts", len(p.heard()))
	}
}
