package main

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
)

// A deployment is a running system. Its connections end with its trial.
type deployment interface {
	// write returns a function that publishes events in one call, without waiting
	// for an acknowledgement.
	write(session int) (publish func(events ...[]byte) error, err error)
	// view follows a session from its first event until ctx ends, and returns once
	// it has begun.
	view(ctx context.Context, session int, onEvent func([]byte)) error
}

type workload struct {
	name, unit string
	measure    func(*trial, deployment) (value float64, p99 time.Duration, err error)

	sessions, viewers int // viewers is for each session
	events, size      int // events is for each session
	rate              int // events a second in each session; zero is flat out
	pack              int // events in one call
	warm, history     bool
	oneByOne          bool // each event is delivered before the next is written
	// window is how long a peer may gather writes within the latency budget.
	window time.Duration
}

const cpuUnit = "µs of server CPU a delivery"

var workloads = []workload{
	{name: "team", unit: cpuUnit, measure: stream, sessions: 200, viewers: 2, events: 60, size: 200, rate: 20, window: 5 * time.Millisecond},
	{name: "demo", unit: cpuUnit, measure: stream, sessions: 1, viewers: 2000, events: 150, size: 200, rate: 50, window: 60 * time.Millisecond},
	{name: "crowd", unit: cpuUnit, measure: stream, sessions: 1, viewers: 10_000, events: 120, size: 200, rate: 20, window: 150 * time.Millisecond},
	{name: "firehose", unit: cpuUnit, measure: stream, sessions: 1, viewers: 1, events: 50_000, size: 200, window: 5 * time.Millisecond},
	{name: "firehose-packed", unit: cpuUnit, measure: stream, sessions: 1, viewers: 1, events: 192_000, size: 200, pack: 64, window: 5 * time.Millisecond},
	{name: "catchup", unit: cpuUnit, measure: catchUp, sessions: 1, events: 20_000, size: 1000, history: true, warm: true},
	{name: "catchup-cold", unit: cpuUnit, measure: catchUp, sessions: 1, events: 20_000, size: 1000, history: true},
	{name: "catchup-slow", unit: cpuUnit, measure: catchUp, sessions: 1, events: 20_000, size: 1000, history: true, oneByOne: true},
	{name: "idle", unit: "KiB a viewer", measure: idle, sessions: 1, viewers: 5000, size: 200, window: 100 * time.Millisecond},
	{name: "latency", unit: "µs at p50", measure: latency, sessions: 1, viewers: 1, events: 3000, size: 200},
}

func (w workload) try(s system, binary string) (result, error) {
	dir, err := os.MkdirTemp("", "perch-trial")
	if err != nil {
		return result{}, err
	}
	defer os.RemoveAll(dir)
	bounded, cancel := context.WithTimeoutCause(context.Background(), 90*time.Second, errors.New("not every event arrived in time"))
	defer cancel()
	t := &trial{workload: w, Dir: dir, binary: binary}
	t.ctx, t.fail = context.WithCancelCause(bounded)
	defer t.Stop()
	defer t.fail(nil)

	d, err := s.start(t)
	if err != nil {
		return result{}, err
	}
	value, p99, err := w.measure(t, d)
	return result{System: s.name, Value: value, P99: p99.Seconds() * 1e3, Workload: w.name, Unit: w.unit}, err
}

func microseconds(d time.Duration, per int) float64 { return d.Seconds() * 1e6 / float64(per) }

// open connects the writers and the viewers, and passes event 0 to every viewer,
// so that nothing is still being set up when the measuring starts.
func open(t *trial, d deployment, viewers int) (a *audience, publish []func(...[]byte) error, err error) {
	publish = make([]func(...[]byte) error, t.sessions)
	for i := range publish {
		if publish[i], err = d.write(i); err != nil {
			return nil, nil, err
		}
	}
	a = newAudience(t)
	err = a.join(d, viewers)
	for _, p := range publish {
		err = errors.Join(err, p(payload(0, t.size)))
	}
	if err != nil {
		return nil, nil, err
	}
	return a, publish, a.await(t.sessions * viewers)
}

// pour publishes events 1 and up in every session, at the workload's rate.
func pour(t *trial, a *audience, publish []func(...[]byte) error, viewers int) error {
	inFlight := 4096 // keeps a writer from overrunning any system's buffers
	if t.oneByOne {
		inFlight = 0
	}
	var writers errgroup.Group
	start, pack := time.Now(), max(t.pack, 1)
	for session, p := range publish {
		writers.Go(func() error {
			for i := 0; i < t.events; i += pack {
				if t.rate > 0 {
					// Sessions are spread evenly over each interval.
					time.Sleep(time.Until(start.Add(time.Second * time.Duration(i*t.sessions+session) / time.Duration(t.rate*t.sessions))))
				} else if i%(1+inFlight/4) < pack && a.await(1+i-inFlight) != nil {
					break
				}
				events := make([][]byte, pack)
				for k := range events {
					events[k] = payload(1+i+k, t.size)
				}
				if err := p(events...); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return errors.Join(writers.Wait(), a.await(t.sessions*viewers*(1+t.events)))
}

func stream(t *trial, d deployment) (float64, time.Duration, error) {
	a, publish, err := open(t, d, t.viewers)
	if err != nil {
		return 0, 0, err
	}
	viewers, before := t.sessions*t.viewers, t.CPU()
	if err := pour(t, a, publish, t.viewers); err != nil {
		return 0, 0, err
	}
	return microseconds(t.CPU()-before, viewers*t.events), a.delay(0.99, viewers), nil
}

// catchUp measures a new viewer reading a whole session. When warm, another has
// just done so and is still watching; when cold, nobody is. Its p99 is the time
// that the reading took.
func catchUp(t *trial, d deployment) (cpu float64, took time.Duration, err error) {
	a, publish, err := open(t, d, 1)
	if err == nil {
		err = pour(t, a, publish, 1)
	}
	if err != nil {
		return 0, 0, err
	}
	reads := 2
	if !t.warm {
		reads = 1
		a.leave()
	}
	for ; err == nil && reads > 0; reads-- {
		time.Sleep(300 * time.Millisecond) // For the servers to finish what came before.
		newcomer, start, before := newAudience(t), time.Now(), t.CPU()
		if err = newcomer.join(d, 1); err == nil {
			err = newcomer.await(1 + t.events)
		}
		cpu, took = microseconds(t.CPU()-before, t.events), time.Since(start)
	}
	return cpu, took, err
}

func idle(t *trial, d deployment) (float64, time.Duration, error) {
	time.Sleep(200 * time.Millisecond)
	before := t.Memory()
	a, _, err := open(t, d, t.viewers)
	if err != nil {
		return 0, 0, err
	}
	time.Sleep(2 * time.Second)
	return (t.Memory() - before) / float64(t.viewers), a.delay(0.99, 0), context.Cause(t.ctx)
}

func latency(t *trial, d deployment) (float64, time.Duration, error) {
	a, publish, err := open(t, d, 1)
	for i := 1; i <= t.events && err == nil; i++ {
		if err = publish[0](payload(i, t.size)); err == nil {
			err = a.await(1 + i)
		}
	}
	if err != nil {
		return 0, 0, err
	}
	return microseconds(a.delay(0.5, 1), 1), a.delay(0.99, 1), nil
}

// joinPacked and eachPacked give a peer one message for a packed call.
func joinPacked(events [][]byte) (message []byte) {
	for _, event := range events {
		message = append(message, event...)
	}
	return message
}

func (t *trial) eachPacked(message []byte, onEvent func([]byte)) {
	for ; len(message) > 0; message = message[t.size:] {
		onEvent(message[:t.size])
	}
}
