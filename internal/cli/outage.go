package cli

import (
	"strings"
	"sync"
	"time"

	"github.com/perch/perch/client"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// steadyTime is how long all must go well before a problem counts as over. A
// relay with a full store accepts each connection, and then ends it.
const steadyTime = time.Second

// An outage tells the user once about each kind of problem and once that it is
// over, however many attempts lie between.
type outage struct {
	app *app
	// meanwhile follows the news that the relay is out of reach.
	meanwhile string

	mu       sync.Mutex
	reported map[string]bool
	recovery *time.Timer
}

func (o *outage) report(connected bool, problem error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if problem == nil {
		if connected && o.reported != nil && o.recovery == nil {
			o.recovery = time.AfterFunc(steadyTime, o.recovered)
		}
		return
	}
	o.stopLocked()
	text, refusal := problem.Error(), relayv1.RefusalOf(problem)
	kind, _, _ := strings.Cut(text, ": ") // The detail varies from one attempt to the next.
	if strings.HasSuffix(text, client.ErrRelayStopped.Error()) {
		kind = text // It names the way out, and may follow an attempt that met the relay leaving.
	}
	if o.reported[kind] || isRoutine(refusal.GetReason()) {
		return
	}
	if o.reported == nil {
		o.reported = map[string]bool{}
	}
	if o.reported[kind] = true; !connected && refusal == nil {
		text += o.meanwhile
	}
	o.app.say("%s", text)
}

// isRoutine reports whether a stream ends that way on a healthy relay.
func isRoutine(reason relayv1.Refusal_Reason) bool {
	return reason == relayv1.Refusal_REASON_DRAINING || reason == relayv1.Refusal_REASON_BAD_TOKEN || reason == relayv1.Refusal_REASON_STALE_ATTEMPT
}

func (o *outage) recovered() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.recovery != nil {
		o.reported, o.recovery = nil, nil
		o.app.say("connected to the relay")
	}
}

func (o *outage) stop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stopLocked()
}

func (o *outage) stopLocked() {
	if o.recovery != nil {
		o.recovery.Stop()
		o.recovery = nil
	}
}
