//go:build unix

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/testkit/history"
	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/probe"
	"github.com/perch/perch/internal/testkit/process"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// The short run deals each fault once.
func TestPromisesHoldUnderFaults(t *testing.T) {
	runFaults(t, standalone(t), scale{sessions: 3, viewers: 3})
}

func TestHeavyPromisesHoldUnderManyFaults(t *testing.T) {
	need.Heavy(t)
	runFaults(t, standalone(t), scale{sessions: 6, viewers: 6, faults: int(setting(t, "PERCH_FAULTS", 60))})
}

func TestHeavyPromisesHoldOnSentinel(t *testing.T) {
	need.Heavy(t)
	runFaults(t, sentinel(t), scale{sessions: 4, viewers: 4, faults: 25})
}

func TestHeavyPromisesHoldOnCluster(t *testing.T) {
	need.Heavy(t)
	runFaults(t, cluster(t), scale{sessions: 4, viewers: 4, faults: 25})
}

func setting(t *testing.T, variable string, otherwise uint64) uint64 {
	text := os.Getenv(variable)
	if text == "" {
		return otherwise
	}
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	return value
}

// A scale is the size of a run. Two of each session's viewers also send commands.
type scale struct{ sessions, viewers, faults int }

const (
	agentTick = 80 * time.Millisecond
	// The relay's times are short, so that each of them passes many times in a run.
	heartbeat     = 300 * time.Millisecond
	tokenLife     = 4 * time.Second
	retentionTime = 4 * time.Second
	retentionSize = 256 << 10
)

// A faultRun is sessions at work on a fleet, and the faults dealt to them.
type faultRun struct {
	*fleet
	store    redisSetup
	random   *rand.Rand
	sessions []*watchedSession
	dealt    []string
}

type watchedSession struct {
	*session
	machine   *process.Machine
	remote    *client.Remote
	observers []*observer
	faults    []history.Fault
	settling  sync.WaitGroup
}

func runFaults(t *testing.T, store redisSetup, size scale) {
	seed := setting(t, "PERCH_FAULT_SEED", rand.Uint64())
	r := &faultRun{store: store, random: rand.New(rand.NewPCG(seed, 0))}
	defer func() {
		if t.Failed() {
			t.Logf("PERCH_FAULT_SEED=%d deals these faults again; the last were: %s", seed, strings.Join(r.dealt[max(0, len(r.dealt)-8):], ", "))
		}
	}()
	r.fleet = startFleet(t, store.url, "--heartbeat", heartbeat.String(), "--access-ttl", tokenLife.String(),
		"--retention-time", retentionTime.String(), "--retention-size", strconv.Itoa(retentionSize))
	r.addUser()
	r.addUser()
	baseline := r.baseline()
	for i := range size.sessions {
		r.sessions = append(r.sessions, r.startSession(r.users[i%len(r.users)], probe.New(t), agentTick, size.viewers))
	}

	began := time.Now()
	stopSteering := r.steer(seed)
	defer stopSteering()
	for deck := slices.Concat(restarts(), disruptions(), dataFaults(), store.faults); len(r.dealt) < max(1, size.faults); {
		r.deal(deck)
		t.Logf("%d faults after %v", len(r.dealt), time.Since(began).Round(time.Second))
	}
	// A node's ring keeps events for a few heartbeats after the store has trimmed
	// them, so on a quick machine one trim may reset nobody.
	for tries := 0; r.resets() == 0 && tries < 20; tries++ {
		r.deal([]fault{{"log trimmed under a slow viewer", trimUnderASlowViewer}})
		r.awaitRecovery()
	}
	// A restart would hide what a node has leaked, so the last hand has none.
	r.deal(disruptions())
	// A viewer that is half-open before its stream opens waits longer than
	// retentionTime, and only a host that is still there can refill the log for it.
	r.awaitRecovery()
	stopSteering()
	took := time.Since(began)

	var total tally
	for i, s := range r.sessions {
		recorded := r.finish(s)
		total.add(recorded)
		if err := history.Check(recorded); err != nil {
			t.Errorf("session %d: %v", i, err)
		}
	}
	t.Logf("seed %d, %d faults in %v: %+v", seed, len(r.dealt), took.Round(time.Second), total)
	if total.applied == 0 || total.decided == 0 || total.resets == 0 {
		t.Error("the run did not exercise commands, requests and trimming")
	}
	if !t.Failed() {
		r.awaitFootprint(baseline)
	}
}

func (f *fleet) startSession(on *process.Machine, agent probe.Probe, tick time.Duration, viewers int) *watchedSession {
	s := &watchedSession{session: hostAgent(f.t, on, agent, tick), machine: on}
	s.remote = resolve(f.t, onMachine(on), s.id)
	for i := range viewers {
		s.observers = append(s.observers, observe(f.t, onMachine(on), s.id, fmt.Sprint("viewer ", i)))
	}
	return s
}

func (r *faultRun) steer(seed uint64) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var steering sync.WaitGroup
	for _, s := range r.sessions {
		for _, o := range s.observers[:2] {
			random := rand.New(rand.NewPCG(seed, r.random.Uint64()))
			steering.Go(func() { o.steer(ctx, r.t, random, &s.settling) })
		}
	}
	return func() {
		cancel()
		steering.Wait()
	}
}

// deal shuffles a deck of faults and injects each. Most land on a system that
// has not yet recovered from the one before.
func (r *faultRun) deal(deck []fault) {
	r.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	for _, fault := range deck {
		r.dealt = append(r.dealt, fault.name)
		// Each fault draws from a source of its own, so that what it finds cannot change the deal.
		fault.inject(injection{r, fault.name, rand.New(rand.NewPCG(r.random.Uint64(), 0))})
		if r.random.IntN(4) == 0 {
			r.awaitRecovery()
		}
		if r.t.Failed() {
			r.t.FailNow()
		}
	}
}

func (r *faultRun) resets() (count int) {
	for _, s := range r.sessions {
		for _, o := range s.observers {
			count += o.glance().resets
		}
	}
	return count
}

// awaitRecovery waits until every viewer gets new events from its host.
func (r *faultRun) awaitRecovery() {
	for i, s := range r.sessions {
		var newest uint64
		for _, o := range s.observers {
			newest = max(newest, o.glance().last)
		}
		for _, o := range s.observers {
			if !process.Eventually(func() bool { return o.glance().last > newest }) {
				r.t.Fatalf("a viewer of session %d did not get past event %d: %+v, %v", i, newest, o.glance(), o.Err())
			}
		}
	}
}

// finish brings a session to rest and returns its history. What does not come
// to rest in time is left for the checkers to name.
func (r *faultRun) finish(s *watchedSession) history.Session {
	all := func(condition func(glance) bool) func() bool {
		return func() bool {
			return !slices.ContainsFunc(s.observers, func(o *observer) bool { return !condition(o.glance()) })
		}
	}
	process.Eventually(all(func(g glance) bool { return g.unsettled == 0 }))
	s.Signal(syscall.SIGTERM)
	s.Wait()
	recorded := history.Session{Journal: readJournal(r.t, s.machine, s.id), Inputs: s.agent.Inputs(), Faults: s.faults}
	caughtUp, left := all(func(g glance) bool { return g.last >= uint64(len(recorded.Journal)) }), time.Now()
	process.Eventually(func() bool {
		// With its host gone, the log may pass its retention before a slow viewer has the end.
		if time.Since(left) > retentionTime {
			s.machine.Start("sync", s.id).Wait()
			left = time.Now()
		}
		return caughtUp()
	})
	for _, o := range s.observers {
		if now := o.glance(); now.last < uint64(len(recorded.Journal)) {
			r.t.Logf("%s is behind: %+v, %v", o.record.Name, now, o.Err())
		}
		o.Close()
	}
	s.settling.Wait()
	for _, o := range s.observers {
		recorded.Viewers = append(recorded.Viewers, o.record)
	}
	return recorded
}

// readJournal reads the host's own record, with no relay in between, by giving
// the session one last run that ends at once.
func readJournal(t *testing.T, on *process.Machine, id string) (events []*sessionv1.Event) {
	sdk, err := client.Open(onMachine(on))
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	idle := client.Turns("reader", func(context.Context, *client.Session, client.Input) error { return nil })
	host, err := sdk.Host(ctx, idle, client.HostOptions{Resume: id})
	if err != nil {
		t.Fatal(err)
	}
	defer host.Wait()
	err = host.Follow(t.Context(), 1, func(update client.Update) {
		if stop(); update.Event != nil {
			events = append(events, update.Event)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return events
}

// A tally says how much a run did.
type tally struct{ events, deliveries, resets, commands, applied, unknown, decided int }

func (t *tally) add(s history.Session) {
	t.events += len(s.Journal)
	for _, event := range s.Journal {
		if event.GetResolution().GetSender() != nil {
			t.decided++
		}
	}
	for _, viewer := range s.Viewers {
		t.resets += len(viewer.Passes) - 1
		t.commands += len(viewer.Sent)
		for _, pass := range viewer.Passes {
			t.deliveries += len(pass.Sights)
		}
		for _, command := range viewer.Sent {
			switch command.Told {
			case sessionv1.Receipt_STATUS_APPLIED:
				t.applied++
			case sessionv1.Receipt_STATUS_UNKNOWN:
				t.unknown++
			}
		}
	}
}
