package e2e

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/testkit/process"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// runInDemo has a demo ask to run a command, and waits until viewers know of that.
func runInDemo(m *process.Machine, command string) (demo *process.Process, id string) {
	demo, id = startDemo(m)
	m.Run("send", id, command)
	m.Start("watch", id).Prints(`\? Request`)
	return demo, id
}

func TestNothingThatAnAgentStartedOutlivesItsHost(t *testing.T) {
	t.Parallel()
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		t.Run(sent.String(), func(t *testing.T) {
			t.Parallel()
			mine := newMachine(t)
			demo, id := runInDemo(mine, `setsid sh -c 'trap "" TERM HUP INT; echo child $$; exec sleep 600' & wait`)
			mine.Run("approve", id)
			var shown screen
			openViewer(t, onMachine(mine), id, client.WatchOptions{From: 1, OnUpdate: shown.update})
			said := regexp.MustCompile(`running: child (\d+)\n`)
			process.Await(t, "the child's id", func() bool { return said.MatchString(shown.String()) })
			pid := said.FindStringSubmatch(shown.String())[1]
			demo.Signal(sent)
			demo.Wait()
			process.Await(t, "the agent's child to end", func() bool {
				stat, err := os.ReadFile("/proc/" + pid + "/stat")
				return err != nil || strings.Contains(string(stat), ") Z ")
			})
		})
	}
}

func TestAnAllowThatArrivesAfterAnInterruptRunsNothing(t *testing.T) {
	t.Parallel()
	mine, ran := newMachine(t), newGate(t)
	demo, id := runInDemo(mine, "touch "+string(ran))
	late := openViewer(t, onMachine(mine), id, client.WatchOptions{From: 1})
	process.Await(t, "the request", func() bool { return len(late.Requests()) == 1 })
	request := late.Requests()[0]
	mine.Run("interrupt", id)
	_, err := late.Answer(patient(t), request, "allow", "")
	if refusal, ok := errors.AsType[*client.ReceiptError](err); !ok || refusal.Receipt.GetReason() != sessionv1.Receipt_REASON_LAPSED {
		t.Errorf("the late Allow gave %v", err)
	}
	demo.Signal(os.Interrupt)
	if demo.Wait(); ran.isOpen() {
		t.Error("the command ran")
	}
}
