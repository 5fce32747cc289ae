//go:build unix

package e2e

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/perch/perch/internal/testkit/probe"
	"github.com/perch/perch/internal/testkit/process"
)

// A footprint is what a fleet holds on to.
type footprint struct {
	goroutines, descriptors int
	keys                    []string
}

func (r *faultRun) footprint() (f footprint) {
	// A node keeps idle connections to Redis, up to the size of its pool.
	f.descriptors = -r.store.connections()
	for _, n := range r.nodes {
		f.goroutines += int(n.metric("go_goroutines"))
		f.descriptors += int(n.metric("process_open_fds"))
	}
	// Sign-ins are meant to stay.
	f.keys = slices.DeleteFunc(r.store.keys(), func(key string) bool {
		return strings.HasPrefix(key, "perch:credential:") || strings.HasPrefix(key, "perch:invite:")
	})
	return f
}

// awaitFootprint leaves half-open connections as they are: the nodes must get
// rid of them by themselves.
func (r *faultRun) awaitFootprint(baseline footprint) {
	for _, s := range r.sessions {
		r.emptyInbox(s)
	}
	var now footprint
	if !process.Eventually(func() bool {
		time.Sleep(100 * time.Millisecond)
		now = r.footprint()
		extra := slices.ContainsFunc(now.keys, func(key string) bool { return !slices.Contains(baseline.keys, key) })
		// Serving the metrics takes a goroutine that they count only sometimes.
		return now.goroutines <= baseline.goroutines+len(r.nodes) && now.descriptors <= baseline.descriptors && !extra
	}) {
		r.t.Errorf("the fleet started with %+v and ends with %+v", baseline, now)
	}
}

// emptyInbox gives a session one more run if a command waits for it. A copy that
// crossed its receipt may come as the host ends, and is then kept for a day.
func (r *faultRun) emptyInbox(s *watchedSession) {
	empty := func() bool { return !slices.Contains(r.store.keys(), "perch:session:{"+s.id+"}:inbox") }
	if empty() {
		return
	}
	again := hostAgent(r.t, s.machine, s.agent, 0, "--resume", s.id)
	process.Await(r.t, "the host to take what is in its inbox", empty)
	again.Signal(syscall.SIGTERM)
	again.Wait()
}

// baseline returns the footprint after one quiet session, which starts what a
// node starts on first use.
func (r *faultRun) baseline() footprint {
	keys := r.footprint().keys
	r.finish(r.startSession(r.users[0], probe.New(r.t), 0, 2*len(r.nodes)))
	process.Await(r.t, "the nodes to be at rest", func() bool {
		return !slices.ContainsFunc(r.nodes, func(n *node) bool { return n.metric("perch_hosts")+n.metric("perch_watched_sessions") > 0 })
	})
	rested := r.footprint()
	rested.keys = keys
	return rested
}
