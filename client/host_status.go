package client

import (
	"cmp"
	"sync"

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
