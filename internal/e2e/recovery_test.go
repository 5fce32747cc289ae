//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/testkit/history"
	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/probe"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/redistest"
)

// A recovery is a fleet on which to time single faults. Its first session's
// agent is silently waiting on a request, and the others are at work.
type recovery struct {
	*fleet
	redis    *redistest.Server
	sessions []*watchedSession
}

func startRecovery(t *testing.T, size scale, flags ...string) *recovery {
	r := &recovery{redis: redistest.Start(t)}
	r.fleet = startFleet(t, r.redis.URL(), flags...)
	user := r.addUser()
	r.sessions = append(r.sessions, r.startSession(user, probe.New(t), 0, size.viewers))
	for range size.sessions - 1 {
		r.sessions = append(r.sessions, r.startSession(user, probe.New(t), agentTick, size.viewers))
	}
	waiting := r.sessions[0]
	user.Run("send", waiting.id, "say 20; ask")
	process.Await(t, "the request", func() bool { return len(waiting.observers[0].Requests()) == 1 })
	return r
}

// killNode returns, for each working session's viewer that the node had, how
// long it took to get an event that was made after the kill.
func (r *recovery) killNode(n *node) (times []time.Duration) {
	var pending []*observer
	for _, s := range r.sessions[1:] {
		pending = append(pending, s.observers...)
	}
	killed := time.Now()
	n.Kill()
	dead := time.Now()
	process.Await(r.t, "every viewer to be live", func() bool {
		pending = slices.DeleteFunc(pending, func(o *observer) bool {
			now := o.glance()
			live := now.madeAt.After(dead)
			if live && now.liveAt.After(killed) {
				times = append(times, time.Since(killed))
			}
			return live
		})
		return len(pending) == 0
	})
	r.launch(n)
	return times
}

// emptyRedis returns, for each session, how long it took until the relay again
// held both ends of its log. Nobody signs in meanwhile.
func (r *recovery) emptyRedis() (times []time.Duration) {
	heads := map[*watchedSession]uint64{}
	for _, s := range r.sessions {
		if heads[s] = s.observers[0].glance().last; !r.holds(s, 1) {
			r.t.Fatal("the relay lacks a session before the fault")
		}
	}
	emptied := time.Now()
	r.redis.Do("FLUSHALL")
	process.Await(r.t, "every session to be whole", func() bool {
		for s, head := range heads {
			if r.holds(s, head) && r.holds(s, 1) {
				times = append(times, time.Since(emptied))
				delete(heads, s)
			}
		}
		time.Sleep(20 * time.Millisecond)
		return len(heads) == 0
	})
	return times
}

func (r *recovery) holds(s *watchedSession, seq uint64) bool {
	page, err := s.remote.History(patient(r.t), seq+1, 1)
	return err == nil && len(page) == 1 && page[0].GetSeq() == seq
}

// answer checks that a newcomer finds the waiting request, and can decide it.
func (r *recovery) answer() {
	s := r.sessions[0]
	viewer, err := s.remote.Watch(patient(r.t), client.WatchOptions{})
	if err != nil {
		r.t.Fatal(err)
	}
	defer viewer.Close()
	requests := viewer.Requests()
	if len(requests) != 1 {
		r.t.Fatalf("a newcomer finds %d requests, want 1", len(requests))
	}
	if _, err := viewer.Answer(patient(r.t), requests[0], "allow", ""); err != nil {
		r.t.Fatal(err)
	}
	process.Await(r.t, "the agent to be allowed", func() bool {
		return slices.Contains(s.agent.Inputs(), history.Input{Subject: "say 20; ask", Allowed: true})
	})
}

func TestASilentSessionRefillsAnEmptiedRedis(t *testing.T) {
	t.Parallel()
	r := startRecovery(t, scale{sessions: 1, viewers: 1}, "--heartbeat", "500ms")
	r.emptyRedis()
	r.answer()
}

// It runs on the relay's default settings, and logs the times without judging
// them, since they depend on the machine.
func TestHeavyRecoveryTimes(t *testing.T) {
	need.Heavy(t)
	r := startRecovery(t, scale{sessions: 8, viewers: 8})
	// Each fault meets a system at rest, whose back-off has started over.
	const rest = time.Second
	var afterKill, afterWipe []time.Duration
	rounds := int(setting(t, "PERCH_RECOVERIES", 3))
	for i := range 3 * rounds {
		time.Sleep(rest)
		afterKill = append(afterKill, r.killNode(r.nodes[i%len(r.nodes)])...)
	}
	for i := range rounds {
		// The wait varies, so that the fault falls anywhere between two heartbeats.
		time.Sleep(rest + time.Duration(i%5)*600*time.Millisecond)
		afterWipe = append(afterWipe, r.emptyRedis()...)
	}
	r.answer()
	t.Logf("a killed node's viewers were live again after: %s", spread(afterKill))
	t.Logf("an emptied Redis held each session again after: %s", spread(afterWipe))
}

func spread(times []time.Duration) string {
	slices.Sort(times)
	at := func(percent int) time.Duration { return times[(len(times)*percent+99)/100-1].Round(time.Millisecond) }
	return fmt.Sprintf("p50 %v, p99 %v, most %v, of %d", at(50), at(99), at(100), len(times))
}
