package client

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/perch/perch/client/internal/journal"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// HostStatus is how a host's relaying is going. None of it affects the agent.
type HostStatus struct {
	// Session changes if the host had to go on as a new session.
	Session   string
	Connected bool
	// Problem is why events are not getting through, if they are not.
	Problem error
	// Audience is nil until the relay has said.
	Audience *relayv1.Audience
}

// A statusBoard merges what the host's goroutines know into one HostStatus.
type statusBoard struct {
	report func(HostStatus)

	mu          sync.Mutex
	session     string
	connected   bool
	relay, disk error
	audience    *relayv1.Audience
	last        HostStatus
}

// update runs edit, which may change the board's fields, and reports any news.
func (b *statusBoard) update(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
	now := HostStatus{Session: b.session, Connected: b.connected, Problem: cmp.Or(b.disk, b.relay), Audience: b.audience}
	same := now.Session == b.last.Session && now.Connected == b.last.Connected &&
		now.Audience == b.last.Audience && errorText(now.Problem) == errorText(b.last.Problem)
	if b.last = now; !same && b.report != nil {
		b.report(now)
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (h *Host) watchDisk(ctx context.Context) {
	s := h.session
	for failing := false; ; failing = !failing {
		var fault error
		if s.output.Until(ctx, func() bool { fault = s.journal.Fault(); return (fault != nil) != failing }) != nil {
			return
		}
		if fault != nil {
			fault = fmt.Errorf("cannot write the journal: %w; the agent goes on, viewers and commands wait until the disk has room, and output past %d MiB is left out",
				fault, journal.MaxBacklog>>20)
		}
		h.status.update(func() { h.status.disk = fault })
	}
}
