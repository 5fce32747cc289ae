package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"uuid"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// The session workload. In each turn an agent streams a reply and runs a tool,
// several times, and asks permission for every third tool.
const (
	sessions, viewersEach   = 20, 2
	turns, toolsEach        = 3, 4
	piecesEach, pieceEvery  = 10, 30 * time.Millisecond
	toolTakes, approveAfter = 50 * time.Millisecond, 100 * time.Millisecond
)

func (b *bench) session() {
	const unit = "µs of relay and Redis CPU per delivered event or draft"
	m := b.medians(func() []float64 {
		s := b.newStage()
		defer s.close()
		return s.work()
	})
	if b.asJSON {
		printJSON(object{"system": "perch", "value": m[0], "p99_ms": m[1], "workload": "session", "unit": unit})
	} else {
		fmt.Printf("\nsession: %.1f %s, p99 %.1f ms from the agent to a viewer\n", m[0], unit, m[1])
	}
}

func (s *stage) work() []float64 {
	ctx, stopAgents := context.WithCancel(s.ctx)
	defer stopAgents()
	device := s.open()
	hosts, audiences := make([]*client.Host, sessions), make([][]*witness, sessions)
	for i := range hosts {
		hosts[i] = must(device.Host(ctx, busyAgent(uint64(i)), client.HostOptions{Folder: s.Dir}))
		for range viewersEach {
			w := &witness{requests: make(chan *sessionv1.Request, turns*toolsEach), turnEnds: make(chan struct{}, turns)}
			w.viewer = must(s.remote(hosts[i].ID()).Watch(s.ctx, client.WatchOptions{From: 1, OnUpdate: w.note}))
			audiences[i] = append(audiences[i], w)
		}
	}

	before := s.servers.CPU()
	var people sync.WaitGroup
	for i, audience := range audiences {
		people.Go(func() {
			time.Sleep(time.Duration(i) * piecesEach * pieceEvery / sessions)
			steer(s.ctx, audience)
		})
	}
	people.Wait()
	cpu := s.servers.CPU() - before

	stopAgents()
	var delivered int
	var delays []float64
	for i, host := range hosts {
		must(host.Wait())
		var journal []string
		check(device.ReadJournal(host.ID(), client.ReadOptions{}, func(event *sessionv1.Event) error {
			journal = append(journal, event.GetId())
			return nil
		}))
		for _, w := range audiences[i] {
			w.finish(s.ctx, journal)
			delivered, delays = delivered+w.delivered, append(delays, w.delays...)
		}
	}
	return []float64{float64(cpu.Microseconds()) / float64(delivered), p99(delays)}
}

// busyAgent puts the time in each event's source id, for viewers to measure the delay.
func busyAgent(seed uint64) client.Agent {
	random := rand.New(rand.NewPCG(seed, 0))
	return client.Turns("busy", func(ctx context.Context, session *client.Session, _ client.Input) error {
		emit := func(event *sessionv1.Event) {
			event.SourceId = strconv.FormatInt(time.Now().UnixNano(), 10)
			session.Emit(event)
		}
		for range toolsEach {
			item, piece := uuid.New().String(), "and then run the cart's tests, "
			for range piecesEach {
				session.Draft(&sessionv1.Draft{ItemId: item, Kind: sessionv1.Draft_KIND_REPLY, Text: piece})
				time.Sleep(pieceEvery)
			}
			emit(&sessionv1.Event{Body: &sessionv1.Event_Reply{Reply: &sessionv1.Text{ItemId: item, Text: strings.Repeat(piece, piecesEach)}}})
			call := &sessionv1.ToolCall{Id: uuid.New().String(), Name: "Bash", Subject: "go test ./cart", InputJson: `{"command":"go test ./cart"}`}
			emit(&sessionv1.Event{Body: &sessionv1.Event_ToolCall{ToolCall: call}})
			if random.IntN(3) == 0 {
				if _, err := session.Ask(ctx, &sessionv1.Request{Kind: sessionv1.Request_KIND_PERMISSION, Call: call}); err != nil {
					return err
				}
			}
			time.Sleep(toolTakes)
			// Half are of 200 bytes, a quarter of 800, and so on to some that must be shortened.
			size := 200
			for size < 500_000 && random.IntN(2) == 0 {
				size *= 4
			}
			emit(&sessionv1.Event{Body: &sessionv1.Event_ToolResult{ToolResult: &sessionv1.ToolResult{CallId: call.GetId(), Output: text(size)}}})
		}
		return nil
	})
}

// steer prompts and approves through the first viewer, until all have seen the last turn end.
func steer(ctx context.Context, audience []*witness) {
	w := audience[0]
	for range turns {
		must(w.viewer.Prompt(ctx, "go on"))
		for working := true; working; {
			select {
			case request := <-w.requests:
				time.Sleep(approveAfter)
				must(w.viewer.Answer(ctx, request, "allow", ""))
			case <-w.turnEnds:
				working = false
			case <-ctx.Done():
				panic("a turn never ended")
			}
		}
	}
	for _, other := range audience[1:] {
		await(ctx, func() bool { return len(other.turnEnds) == turns })
	}
}

// A witness is a viewer that keeps account of what it gets.
type witness struct {
	viewer   *client.Viewer
	requests chan *sessionv1.Request
	turnEnds chan struct{}

	// The viewer's, until it is closed.
	ids       []string
	delays    []float64
	delivered int // events and drafts, from the first prompt to the last turn's end
	prompted  bool
	ended     int
}

func (w *witness) note(update client.Update) {
	event := update.Event
	if w.prompted = w.prompted || event.GetReceipt() != nil; w.prompted && w.ended < turns && (event != nil || update.Draft != nil) {
		w.delivered++
	}
	if event == nil {
		return
	}
	w.ids = append(w.ids, event.GetId())
	if said, err := strconv.ParseInt(event.GetSourceId(), 10, 64); err == nil {
		w.delays = append(w.delays, milliseconds(time.Since(time.Unix(0, said))))
	}
	if request := event.GetRequest(); request != nil {
		w.requests <- request
	} else if event.GetTurnEnd() != nil {
		w.ended++
		w.turnEnds <- struct{}{}
	}
}

func (w *witness) finish(ctx context.Context, journal []string) {
	await(ctx, func() bool { return w.viewer.State().GetStatus() == sessionv1.State_STATUS_ENDED })
	w.viewer.Close()
	expect(slices.Equal(w.ids, journal), "each viewer to get every event once and in order")
}

func await(ctx context.Context, holds func() bool) {
	for !holds() {
		check(ctx.Err())
		time.Sleep(time.Millisecond)
	}
}
