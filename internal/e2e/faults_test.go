//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perch/perch/internal/testkit/history"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/proxy"
	"github.com/perch/perch/internal/testkit/redistest"
)

// A fault breaks something, holds, and mends it.
type fault struct {
	name   string
	inject func(injection)
}

// An injection is one use of a fault.
type injection struct {
	*faultRun
	name   string
	random *rand.Rand
}

// hold keeps a fault in force for a while, sometimes past the silence after
// which peers give up, and until every live agent has been seen to work.
func (i injection) hold() {
	before := make([]int, len(i.sessions))
	for n, s := range i.sessions {
		before[n] = s.agent.Rounds()
	}
	time.Sleep(pick(i.random, []time.Duration{0, 0, heartbeat, 3 * heartbeat}))
	for n, s := range i.sessions {
		// The first round to end may have begun before the fault.
		rounds := func() int { return max(0, s.agent.Rounds()-before[n]-1) }
		if s.Running() {
			process.Eventually(func() bool { return rounds() > 0 })
			s.faults = append(s.faults, history.Fault{Name: i.name, Rounds: rounds()})
		}
	}
}

// someConnections chooses those through one node, or all of them.
func (i injection) someConnections() proxy.Choice {
	return pick(i.random, []proxy.Choice{proxy.All, through(i.nodes[0]), through(i.nodes[1]), through(i.nodes[2])})
}

// restarts end a process.
func restarts() []fault {
	return []fault{
		{"node killed", func(i injection) {
			n := pick(i.random, i.nodes)
			n.Kill()
			i.route()
			i.hold()
			i.launch(n)
		}},
		{"rolling restart", func(i injection) {
			for _, n := range i.nodes {
				n.Signal(syscall.SIGTERM)
				n.Succeeds()
				i.launch(n)
			}
			i.hold()
		}},
		{"host killed and resumed", func(i injection) {
			s := pick(i.random, i.sessions)
			s.Kill()
			i.hold()
			id := s.id
			if s.session = hostAgent(i.t, s.machine, s.agent, agentTick, "--resume", id); s.id != id {
				i.t.Errorf("session %s went on as %s", id, s.id)
			}
		}},
	}
}

// disruptions break or delay traffic.
func disruptions() []fault {
	return []fault{
		{"node frozen", func(i injection) {
			n := pick(i.random, i.nodes)
			n.Signal(syscall.SIGSTOP)
			i.hold()
			n.Signal(syscall.SIGCONT)
		}},
		{"connections cut", func(i injection) {
			i.balancer.Cut(i.someConnections())
			i.hold()
		}},
		{"connections stalled", func(i injection) {
			i.balancer.Stall(i.someConnections())
			i.hold()
			i.balancer.Heal()
		}},
		{"connections half-open", func(i injection) {
			i.balancer.HalfOpen(i.someConnections())
			i.hold()
		}},
		{"subscriptions cut", func(i injection) {
			pick(i.random, i.store.masters()).Do("CLIENT", "KILL", "TYPE", "pubsub")
			i.hold()
		}},
	}
}

// dataFaults take something out of Redis.
func dataFaults() []fault {
	return []fault{
		{"log trimmed under a slow viewer", trimUnderASlowViewer},
		{"FLUSHALL", func(i injection) {
			pick(i.random, i.store.masters()).Do("FLUSHALL")
			i.hold()
			i.signInAgain()
		}},
		{"keys deleted", func(i injection) {
			for range 3 {
				master := pick(i.random, i.store.masters())
				if keys := master.Keys(); len(keys) > 0 {
					master.Do("DEL", pick(i.random, keys))
				}
			}
			i.hold()
			i.signInAgain()
		}},
		{"SCRIPT FLUSH", func(i injection) {
			pick(i.random, i.store.masters()).Do("SCRIPT", "FLUSH")
			i.hold()
		}},
	}
}

// trimUnderASlowViewer stops a viewer, one that sends commands, until the relay
// has dropped its place.
func trimUnderASlowViewer(i injection) {
	s := pick(i.random, i.sessions)
	slow, fast := s.observers[0], s.observers[2]
	slow.reading.Lock()
	defer slow.reading.Unlock()
	// It has nothing more in its buffers, and cannot reconnect until it reads again.
	i.balancer.Cut(proxy.All)
	// Prompts are logged as they come. Replies would wait behind every request in the agent's backlog.
	const promptSize = 20_000
	for n := range 2 * retentionSize / promptSize {
		fast.send(i.t, &s.settling, prompting(fmt.Sprintf("say 1;%*s part %d of fault %d", promptSize, "", n, len(i.dealt))))
	}
	i.hold()
	place := slow.glance().last
	var seen string
	if !process.Eventually(func() bool {
		time.Sleep(20 * time.Millisecond)
		page, err := s.remote.History(patient(i.t), place+1, 1)
		seen = fmt.Sprintf("it gave %d events and the error %v", len(page), err)
		return err == nil && len(page) == 0 && fast.glance().last > place+2*retentionSize/promptSize
	}) {
		i.t.Fatalf("the relay did not trim event %d: %s; the fast viewer is at %+v, %v, in the state %v", place, seen, fast.glance(), fast.Err(), fast.State())
	}
}

// A redisSetup is one way to deploy Redis, with the faults that are its own.
type redisSetup struct {
	url     string
	masters func() []*redistest.Server
	faults  []fault
	// sentinels are where nodes connect besides the masters.
	sentinels []*redistest.Server
}

func (s redisSetup) keys() (keys []string) {
	for _, master := range s.masters() {
		keys = append(keys, master.Keys()...)
	}
	return keys
}

func (s redisSetup) connections() (count int) {
	for _, server := range slices.Concat(s.masters(), s.sentinels) {
		count += strings.Count(fmt.Sprint(server.Do("CLIENT", "LIST")), "\n")
	}
	return count
}

func standalone(t *testing.T) redisSetup {
	server := redistest.Start(t)
	path := proxy.Start(t, server.Addr)
	return redisSetup{url: "redis://" + path.Addr(), masters: func() []*redistest.Server { return []*redistest.Server{server} }, faults: []fault{
		{"Redis restarted empty", func(i injection) {
			server.Kill()
			i.hold()
			server.Restart()
			i.signInAgain()
		}},
		{"Redis replies dropped", func(i injection) {
			for _, marker := range []string{"evalsha", ":log", "evalsha"} {
				select {
				case <-path.DropReply(marker):
				case <-time.After(process.Patience):
					i.t.Errorf("no node sent Redis a request with %q", marker)
				}
			}
			i.hold()
		}},
		{"Redis stalled", func(i injection) {
			path.Stall(proxy.All)
			i.hold()
			path.Heal()
		}},
	}}
}

func sentinel(t *testing.T) redisSetup {
	group := redistest.StartSentinel(t)
	failover := fault{"failover that loses writes", func(i injection) {
		group.Failover(func() {
			// Viewers see events that only the doomed master has.
			i.awaitRecovery()
			i.hold()
		})
		i.hold()
		i.signInAgain()
	}}
	return redisSetup{
		url: group.URL(), masters: func() []*redistest.Server { return []*redistest.Server{group.Master} },
		faults: []fault{failover, failover}, sentinels: []*redistest.Server{group.Watcher()},
	}
}

func cluster(t *testing.T) redisSetup {
	group := redistest.StartCluster(t)
	move := fault{"slot moved", func(i injection) {
		group.MoveSlot(pick(i.random, i.sessions).id)
		i.hold()
	}}
	return redisSetup{url: group.URL(), masters: func() []*redistest.Server { return group.Nodes }, faults: []fault{move, move, move}}
}
