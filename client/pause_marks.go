package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/internal/uuidset"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const markRetry = time.Second

// pauseMarks keeps a pause's turns, which stay in the agent's own records, out of
// every later session on this device. It marks the conversation's id and, since a
// fork has another but keeps the source ids, those from just before the pause to
// its end: a fork may begin anywhere, as at a compaction. Each mark is a file, named
// by a hash.
type pauseMarks struct {
	dir string
	// added holds a token if there is something new to save.
	added chan struct{}
	// saving is held while the start of unsaved is written.
	saving sync.Mutex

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

// save returns once every mark so far is on disk. Those that fail stay for the next call.
func (p *pauseMarks) save() error {
	p.saving.Lock()
	defer p.saving.Unlock()
	p.mu.Lock()
	ids := slices.Clone(p.unsaved)
	p.mu.Unlock()
	for _, id := range ids {
		if err := cmp.Or(os.MkdirAll(p.dir, 0o700), home.Write(filepath.Join(p.dir, markName(id)), struct{}{})); err != nil {
			return fmt.Errorf("the pause cannot be noted on disk, so another session that adopts this conversation could show it: %w", err)
		}
		p.mu.Lock()
		p.unsaved = p.unsaved[1:]
		p.mu.Unlock()
	}
	return nil
}

// keepSaving writes marks apart from the agent, which must not wait for a disk.
func (p *pauseMarks) keepSaving(ctx context.Context) {
	for {
		var retry <-chan time.Time
		if p.save() != nil {
			retry = time.After(markRetry)
		}
		select {
		case <-p.added:
		case <-retry:
		case <-ctx.Done():
			return
		}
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
