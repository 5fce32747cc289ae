//go:build unix

package supervisor_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/perch/perch/internal/testkit/need"
)

func TestAnAgentIsToldFromItsCommands(t *testing.T) {
	needLinux(t)
	need.Program(t, "setsid")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	// Each prints its id and then starts the next: a launcher, the agent, a command and its child.
	p := start(ctx, t, `export A='echo $$; setsid sh -c "$C" & wait' C='echo $$; sleep 600 & echo $!; wait'; echo $$; sh -c "$A" & wait`, time.Second)
	pids := readPIDs(t, p.Output(), 4)
	type kinship struct{ contains, is, isParent bool }
	for name, c := range map[string]struct {
		pid  int
		want kinship
	}{
		"the launcher":      {pids[0], kinship{true, true, false}},
		"the agent":         {pids[1], kinship{true, true, true}},
		"a command":         {pids[2], kinship{true, false, true}},
		"a command's child": {pids[3], kinship{true, false, false}},
		"the host":          {os.Getpid(), kinship{}},
		"an unknown caller": {0, kinship{}},
	} {
		if got := (kinship{p.Contains(c.pid), p.Is(c.pid), p.IsParentOf(c.pid)}); got != c.want {
			t.Errorf("%s is %+v, want %+v", name, got, c.want)
		}
	}
	stop()
	if <-p.Done(); p.Is(pids[0]) {
		t.Error("the id of a program that has ended is still trusted")
	}
}
