package e2e

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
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

// A console is a viewer of a daemon.
type console struct {
	*client.Viewer
	t *testing.T
}

func openConsole(t *testing.T, on *process.Machine, daemon string) console {
	c := console{openViewer(t, onMachine(on), daemon, client.WatchOptions{Tail: 1}), t}
	c.awaitRunAfter("")
	return c
}

func (c console) awaitRunAfter(last string) {
	process.Await(c.t, "the daemon", func() bool {
		return c.State().GetRunId() != last && c.State().GetStatus() == sessionv1.State_STATUS_IDLE
	})
}

func (c console) sessions() []*sessionv1.DaemonSession {
	return c.State().GetAgent().GetDaemon().GetSessions()
}

// do gives a command, and returns the session that it started or resumed, if any.
func (c console) do(command *sessionv1.Command) (session string) {
	c.t.Helper()
	receipt, err := c.Do(patient(c.t), command)
	if err != nil {
		c.t.Fatal(err)
	}
	for _, s := range c.sessions() {
		if s.GetCommandId() == receipt.GetCommandId() {
			session = s.GetSessionId()
		}
	}
	return session
}

func (c console) count(status sessionv1.DaemonSession_Status) int {
	return len(slices.DeleteFunc(slices.Clone(c.sessions()), func(s *sessionv1.DaemonSession) bool { return s.GetStatus() != status }))
}

func startingWith(prompt string) *sessionv1.Command {
	return &sessionv1.Command{Body: &sessionv1.Command_StartSession{StartSession: &sessionv1.StartSession{Prompt: prompt}}}
}

func resumingSession(id string) *sessionv1.Command {
	return &sessionv1.Command{Body: &sessionv1.Command_ResumeSession{ResumeSession: &sessionv1.ResumeSession{SessionId: id}}}
}

func offering(argv []string, spawn string) []string {
	return append([]string{"--spawn", spawn, "--protocol", "stream-json", "--"}, argv...)
}

// sighting opens a session, and gives the time at which an event first matches.
func sighting(t *testing.T, on *process.Machine, id string, matches func(*sessionv1.Event) bool) (*client.Viewer, func() time.Time) {
	seen := make(chan time.Time, 1)
	var once sync.Once
	viewer := openViewer(t, onMachine(on), id, client.WatchOptions{From: 1, OnUpdate: func(update client.Update) {
		if update.Event != nil && matches(update.Event) {
			once.Do(func() { seen <- time.Now() })
		}
	}})
	return viewer, func() time.Time {
		process.Await(t, "an event of session "+id, func() bool { return len(seen) > 0 })
		return <-seen
	}
}

func isPrompt(event *sessionv1.Event) bool { return event.GetPrompt() != nil }

// processesWith returns the processes whose command line holds text.
func processesWith(text string) (pids []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); bytes.Contains(line, []byte(text)) {
			pids = append(pids, filepath.Base(filepath.Dir(file)))
		}
	}
	return pids
}

// memory returns one of a process's totals, in MiB.
func memory(pid any, field string) (kib float64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%v/smaps_rollup", pid))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	fmt.Sscan(rest, &kib)
	return kib / 1024
}

// A start counts from the command to a viewer having the new session's prompt.
func TestHeavyADaemonRunsThirtyTwoSessionsAndTheNextWhenOneEnds(t *testing.T) {
	need.Heavy(t)
	for _, spawn := range []string{"same-dir", "worktree"} {
		t.Run(spawn, func(t *testing.T) {
			const capacity, extra = 32, 5
			mine, agent := startRelay(t).signIn(newMachine(t), "ada"), probe.New(t)
			makeRepository(t, mine.Folder)
			daemon, own := startDaemon(t, mine, offering(agent.Argv(0), spawn)...)
			c := openConsole(t, mine, own)
			idle := memory(daemon.PID(), "Rss")

			var viewers []*client.Viewer
			var starts, handovers []time.Duration
			for i := range capacity {
				tapped := time.Now()
				viewer, prompted := sighting(t, mine, c.do(startingWith(fmt.Sprint("say 20; ", i))), isPrompt)
				viewers, starts = append(viewers, viewer), append(starts, prompted().Sub(tapped))
				process.Await(t, "the turn", func() bool {
					return viewer.State().GetTurn() == 1 && viewer.State().GetStatus() == sessionv1.State_STATUS_IDLE
				})
			}
			process.Await(t, "every session to be listed as running", func() bool { return c.count(sessionv1.DaemonSession_STATUS_RUNNING) == capacity })
			if agent.Runs() != capacity {
				t.Fatalf("%d agents have run", agent.Runs())
			}
			full, keepers := memory(daemon.PID(), "Rss"), 0.0
			for _, pid := range processesWith("agent-keeper\x00") {
				if slices.Contains(processesWith(agent.Argv(0)[2]), pid) {
					keepers += memory(pid, "Pss")
				}
			}

			for i := range extra {
				next := c.do(startingWith(fmt.Sprint("extra ", i)))
				if c.count(sessionv1.DaemonSession_STATUS_WAITING) != 1 || !c.HostOnline() || agent.Runs() != capacity+i {
					t.Fatalf("at capacity the daemon lists %v", c.sessions())
				}
				ending := time.Now()
				if _, err := viewers[i].Submit(prompting("exit 0")); err != nil {
					t.Fatal(err)
				}
				_, prompted := sighting(t, mine, next, isPrompt)
				handovers = append(handovers, prompted().Sub(ending))
				process.Await(t, "the next agent", func() bool { return agent.Runs() == capacity+i+1 })
			}
			t.Logf("start: %s", spread(starts))
			t.Logf("from telling an agent to exit to the waiting start: %s", spread(handovers))
			t.Logf("daemon: %.1f MiB idle, %.1f MiB full, %.2f MiB a session, and %.2f MiB for its keeper", idle, full, (full-idle)/capacity, keepers/capacity)

			daemon.Signal(syscall.SIGTERM)
			daemon.Succeeds()
			for _, viewer := range viewers {
				process.Await(t, "the final event", func() bool { return viewer.State().GetStatus() == sessionv1.State_STATUS_ENDED })
			}
			if left := processesWith(agent.Argv(0)[2]); len(left) > 0 {
				t.Errorf("processes %v outlived the daemon", left)
			}
		})
	}
}

// One session is steered throughout, by two viewers, while further ones are
// started in worktrees. Its host is in turn a daemon and a plain perch run.
func TestHeavyKillsAtRandomLoseAndRepeatNothing(t *testing.T) {
	need.Heavy(t)
	const kills = 12
	seed := setting(t, "PERCH_FAULT_SEED", rand.Uint64())
	t.Logf("PERCH_FAULT_SEED=%d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	mine, agent := startRelay(t).signIn(newMachine(t), "ada"), probe.New(t)
	makeRepository(t, mine.Folder)
	// A probe that is ended before it can catch SIGTERM is run again, so that all it
	// was handed is recorded.
	argv := append([]string{"sh", "-c", `trap "" TERM; "$@" || exec "$@"`, "sh"}, agent.Argv(0)...)
	flags := offering(argv, "worktree")
	daemon, own := startDaemon(t, mine, flags...)
	c := openConsole(t, mine, own)
	id := c.do(startingWith(""))

	var observers []*observer
	var steering, settling sync.WaitGroup
	steered, enough := context.WithCancel(t.Context())
	defer steering.Wait()
	defer enough()
	for i := range uint64(2) {
		o := observe(t, onMachine(mine), id, fmt.Sprint("viewer ", i))
		observers = append(observers, o)
		steering.Go(func() { o.steer(steered, t, rand.New(rand.NewPCG(seed, i+1)), &settling) })
	}

	starts := map[string]*client.Pending{}
	nap := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }
	for round := range kills {
		nap(600 * time.Millisecond)
		for n := range 2 {
			prompt := fmt.Sprintf("started %d.%d", round, n)
			pending, err := c.Submit(startingWith(prompt))
			if err != nil {
				t.Fatal(err)
			}
			starts[prompt] = pending
			// However slow the machine, some first prompts arrive before their kill.
			if round%4 == 1 && n == 0 {
				process.Await(t, prompt, func() bool { return slices.Contains(agent.Inputs(), history.Input{Prompt: prompt}) })
			}
			nap(time.Duration(1+20*(round%6)) * time.Millisecond)
		}
		daemon.Kill()
		if round%3 == 0 {
			host := mine.Start(slices.Concat([]string{"run", "--json", "--resume", id, "--"}, argv)...)
			nap(time.Second)
			if !host.Running() {
				t.Fatal("the host ended by itself")
			}
			host.Kill()
		}
		if round%2 == 0 {
			process.Await(t, "no process to be left", func() bool { return len(processesWith(agent.Argv(0)[2])) == 0 })
		}
		last := c.State().GetRunId()
		daemon, _ = startDaemon(t, mine, flags...)
		c.awaitRunAfter(last)
		for _, pending := range starts {
			pending.Settled(patient(t))
		}
		c.do(resumingSession(id))
	}
	enough()
	steering.Wait()
	for _, o := range observers {
		process.Await(t, "every command to settle", func() bool { return o.glance().unsettled == 0 })
	}

	// Whatever a kill cut short can be resumed, and then has had its first prompt.
	others, titles, runs := []string{}, map[string]int{}, agent.Runs()
	for _, s := range c.sessions() {
		if titles[s.GetTitle()]++; s.GetSessionId() != id {
			others = append(others, c.do(resumingSession(s.GetSessionId())))
		}
	}
	process.Await(t, "them to start", func() bool { return c.count(sessionv1.DaemonSession_STATUS_STARTING) == 0 })
	for _, s := range c.sessions() {
		if s.GetStatus() != sessionv1.DaemonSession_STATUS_RUNNING {
			t.Fatalf("a session did not resume: %v", s)
		}
	}
	for _, other := range others {
		_, settled := sighting(t, mine, other, func(e *sessionv1.Event) bool { return e.GetReceipt().GetStatus() > sessionv1.Receipt_STATUS_QUEUED })
		settled()
	}
	process.Await(t, "their agents", func() bool { return agent.Runs() >= runs+len(others) })
	daemon.Signal(syscall.SIGTERM)
	daemon.Succeeds()
	if left := processesWith(agent.Argv(0)[2]); len(left) > 0 {
		t.Errorf("processes %v outlived the daemon", left)
	}

	recorded := history.Session{Journal: readJournal(t, mine, id)}
	heard := map[string]int{}
	for _, input := range agent.Inputs() {
		if starts[input.Prompt] != nil {
			heard[input.Prompt]++
		} else {
			recorded.Inputs = append(recorded.Inputs, input)
		}
	}
	fates := map[sessionv1.Receipt_Status]int{}
	for prompt, pending := range starts {
		receipt, _ := pending.Settled(patient(t))
		fates[receipt.GetStatus()]++
		sessions := map[sessionv1.Receipt_Status][]int{
			sessionv1.Receipt_STATUS_APPLIED: {1}, sessionv1.Receipt_STATUS_REFUSED: {0}, sessionv1.Receipt_STATUS_UNKNOWN: {0, 1},
		}[receipt.GetStatus()]
		if !slices.Contains(sessions, titles[prompt]) || heard[prompt] > titles[prompt] {
			t.Errorf("%q got %v, made %d sessions and was heard %d times", prompt, receipt, titles[prompt], heard[prompt])
		}
	}
	for _, o := range observers {
		process.Eventually(func() bool { return o.glance().last >= uint64(len(recorded.Journal)) })
		o.Close()
	}
	settling.Wait()
	for _, o := range observers {
		recorded.Viewers = append(recorded.Viewers, o.record)
	}
	for _, check := range []func(history.Session) error{history.Ordered, history.Complete, history.Once, history.Decided} {
		if err := check(recorded); err != nil {
			t.Error(err)
		}
	}
	cancelled := 0
	for _, event := range recorded.Journal {
		if event.GetResolution().GetMessage() == "the host stopped" {
			cancelled++
		}
	}
	t.Logf("%d events, %d inputs, %d requests cancelled by a kill; starts: %v, %d sessions, %d first prompts heard",
		len(recorded.Journal), len(recorded.Inputs), cancelled, fates, len(others), len(heard))
}
