package client

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/internal/uuidset"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// pauseMarks keeps a pause's turns, which stay in the agent's own records, out of
// every later session on this device. It marks the conversation's id and, since a
// fork has another but keeps the source ids, those from just before the pause to
// its end: a fork may begin anywhere, as at a compaction. Each mark is a file, named
// by a hash.
type pauseMarks struct {
	dir string
	// added holds a token if there is something new to save.
	added chan struct{}

	mu                       sync.Mutex
	conversation, lastSource string
	paused, markNextSource   bool
	unsaved                  []string
}

func (c *Client) newPauseMarks() *pauseMarks {
	return &pauseMarks{dir: c.Path("paused"), added: make(chan struct{}, 1)}
}

func markName(id string) string { return uuidset.Key(id).String() + ".json" }

func (p *pauseMarks) noteState(state *sessionv1.State) {
	if !state.GetHadPause() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	conversation := state.GetAgent().GetConversationId()
	if conversation != p.conversation || state.GetPaused() && !p.paused {
		p.add(conversation)
		p.add(p.lastSource)
		p.markNextSource = true
	}
	p.conversation, p.paused = conversation, state.GetPaused()
}

// noteEvent must also get the events that a pause hides.
func (p *pauseMarks) noteEvent(event *sessionv1.Event, inPause bool) {
	id := event.GetSourceId()
	if id == "" || event.GetParentId() != "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if inPause || p.markNextSource {
		p.add(id)
	}
	// Only prompts and replies are sure to be in an agent's history.
	if event.GetPrompt() != nil || event.GetReply() != nil {
		p.lastSource, p.markNextSource = id, false
	}
}

func (p *pauseMarks) add(id string) {
	if id != "" {
		p.unsaved = append(p.unsaved, id)
		offer(p.added, struct{}{})
	}
}

// keepSaving writes marks apart from the agent, which must not wait for a disk.
// One that fails is tried again with the next, and when ctx ends.
func (p *pauseMarks) keepSaving(ctx context.Context) {
	var failed []string
	for ended := false; !ended; {
		select {
		case <-p.added:
		case <-ctx.Done():
			ended = true
		}
		p.mu.Lock()
		ids := slices.Concat(failed, p.unsaved)
		p.unsaved = nil
		p.mu.Unlock()
		failed = slices.DeleteFunc(ids, func(id string) bool {
			return os.MkdirAll(p.dir, 0o700) == nil && home.Write(filepath.Join(p.dir, markName(id)), struct{}{}) == nil
		})
	}
}

// load returns a test for the marks so far. If they cannot be read, every id has one.
func (p *pauseMarks) load() (marked func(id string) bool) {
	files, err := os.ReadDir(p.dir)
	unreadable := err != nil && !errors.Is(err, os.ErrNotExist)
	names := map[string]bool{}
	for _, file := range files {
		names[file.Name()] = true
	}
	return func(id string) bool { return unreadable || len(names) > 0 && names[markName(id)] }
}
