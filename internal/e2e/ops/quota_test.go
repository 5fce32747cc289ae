//go:build unix

package ops

import (
	"testing"

	"github.com/perch/perch/internal/testkit/probe"
	"github.com/perch/perch/internal/testkit/process"
)

func TestAHostAtItsQuotaSaysSoAndGoesOnOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	relay, owner := startNode(t, "--max-storage", "32KiB"), newMachine(t)
	owner.Run("login", relay.invite())
	run := func() (*process.Process, string) {
		running := owner.Start(append([]string{"run", "--protocol", "stream-json", "--json", "--"}, probe.New(t).Argv(0)...)...)
		return running, running.Prints(`"session":"(\w+)"`)
	}
	filler, old := run()
	owner.Start("send", owner.AwaitHost(old), "say 20000")
	filler.Says(`fill the 0.03125 MiB.*perch rm --relay-only`)
	filler.Kill()

	waiting, session := run()
	waiting.Says(`perch rm --relay-only`)
	process.Await(t, "the old host to show as gone", func() bool { return owner.Start("rm", "--relay-only", old).Wait() == 0 })
	process.Await(t, "the new host to be let in", func() bool { return owner.Start("watch", "--no-follow", session).Wait() == 0 })
	watch := owner.Start("watch", "--json", session)
	owner.Run("send", session, "say 1")
	watch.Prints(`line 1\b`)
	refused(t, owner.Start("rm", "--relay-only", session), "is running")
	matches(t, owner.Run("export", old), `line 1\b`)
}
