package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/perch/perch/client"
)

func TestAStoppedRelayIsNamedThoughAnAttemptMetItLeaving(t *testing.T) {
	var said strings.Builder
	o := outage{app: &app{stderr: &said}}
	for _, cause := range []error{errors.New("EOF"), errors.New("connection refused"), client.ErrRelayStopped, client.ErrRelayStopped} {
		o.report(false, fmt.Errorf("cannot reach the local relay: %w", cause))
	}
	if got := said.String(); strings.Count(got, "\n") != 2 || !strings.Contains(got, "perch relay start") {
		t.Errorf("it said:\n%s", got)
	}
}
