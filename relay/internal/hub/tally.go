package hub

import (
	"maps"
	"slices"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// maxWatchers is how many devices and links an Audience names.
const maxWatchers = 50

// Tally counts streams by device or link. Its zero value is ready to use.
type Tally struct {
	OwnerLooking bool
	watchers     map[string]*relayv1.Watcher
}

// Add counts some of a sender's streams.
func (t *Tally) Add(sender *relayv1.Sender, streams uint32) {
	if t.watchers == nil {
		t.watchers = map[string]*relayv1.Watcher{}
	}
	w := t.watchers[sender.GetId()]
	if w == nil {
		w = &relayv1.Watcher{Sender: sender}
		t.watchers[sender.GetId()] = w
	}
	w.Streams += streams
}

// Audience lists the watchers by id, so that equal audiences encode alike.
func (t *Tally) Audience(viewers uint32) *relayv1.Audience {
	audience := &relayv1.Audience{Viewers: viewers, OwnerLooking: t.OwnerLooking}
	ids := slices.Sorted(maps.Keys(t.watchers))
	for _, id := range ids[:min(len(ids), maxWatchers)] {
		audience.Watchers = append(audience.Watchers, t.watchers[id])
	}
	return audience
}
