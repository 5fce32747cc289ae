package e2e

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/perch/perch/internal/testkit/process"
)

// limitFiles makes a process's writes fail past a size, as on a full disk.
func limitFiles(t *testing.T, p *process.Process, size uint64) {
	t.Helper()
	if err := unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); err != nil {
		t.Fatal(err)
	}
}

func TestAFullDiskIsReportedAndLosesNothing(t *testing.T) {
	t.Parallel()
	for _, whose := range []string{"host", "relay"} {
		t.Run(whose, func(t *testing.T) {
			t.Parallel()
			relay := startRelay(t)
			mine := relay.signIn(newMachine(t), "ana")
			s := startSession(t, mine)
			full, worked := newGate(t), newGate(t)
			watch := mine.Start("watch", "--json", s.id)
			mine.Run("send", s.id, fmt.Sprintf("say 5; wait %s; say 300 1000; touch %s", full, worked))
			watch.Prints(`"line 5"`)

			victim, message := s.Process, "cannot write the journal"
			if whose == "relay" {
				victim, message = relay.Process, "store"
			}
			limitFiles(t, victim, 1)
			full.open()
			process.Await(t, "the agent to go on", worked.isOpen)
			s.Says(message)
			limitFiles(t, victim, unix.RLIM_INFINITY)
			mine.Run("send", s.id, "exit 0")
			wantEqual(t, "replies", replies(parse(t, watch.Succeeds())), lines(305))
		})
	}
}
