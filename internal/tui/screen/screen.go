// Package screen is the full-screen view of a session: its transcript, a status
// line, a prompt box and the dialog that answers requests. Viewers and headless
// hosts show the same one.
//
// Updates are folded in as they come and drawn later, so a slow or stopped
// terminal holds up neither a stream nor an agent.
package screen

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
)

// frameTime is the least time between two redraws that no key asked for.
const frameTime = 33 * time.Millisecond

// Fits reports whether a screen can take over out. A background job would be
// stopped for trying.
func Fits(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && tui.IsTerminal(out) && os.Getenv("TERM") != "dumb" && inForeground(file)
}

// A Screen shows one session. It takes news before, during and after Run, from
// any goroutine.
type Screen struct {
	changed chan struct{}
	jobs    sync.WaitGroup

	mu    sync.Mutex
	model *model
}

// New returns a screen that has not been shown yet.
func New() *Screen { return &Screen{changed: make(chan struct{}, 1), model: newModel()} }

// Update takes the session's next update.
func (s *Screen) Update(update client.Update) { s.change(func(m *model) { m.apply(update) }) }

// HostStatus takes news of a host's relaying.
func (s *Screen) HostStatus(status client.HostStatus) {
	s.change(func(m *model) { m.relaying = &status })
}

// An Invitation is the way in to a hosted session.
type Invitation struct {
	URL string
	// Text says what the link is for, and QR is its code, if it has one. Both are
	// Perch's own, and are shown as they are.
	Text, QR string
}

// Invite puts a link above the transcript, and on the page that Ctrl-L shows.
func (s *Screen) Invite(invitation Invitation) {
	invitation.URL = tui.Line(invitation.URL)
	s.change(func(m *model) { m.history.invitation = invitation })
}

// Write shows a message that would otherwise go to standard error.
func (s *Screen) Write(message []byte) (int, error) {
	s.change(func(m *model) { m.note = string(message) })
	return len(message), nil
}

func (s *Screen) change(edit func(*model)) {
	s.mu.Lock()
	edit(s.model)
	s.mu.Unlock()
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Run shows the session until the user leaves or ctx ends. A host's last page
// stays on the terminal afterwards.
func (s *Screen) Run(ctx context.Context, out io.Writer, source Source) error {
	working, stop := context.WithCancel(ctx)
	defer s.jobs.Wait()
	defer stop()
	s.change(func(m *model) {
		m.source = source
		m.start = func(work job) { s.jobs.Go(func() { s.change(work(working)) }) }
	})
	for {
		if err := run(ctx, out, program{s}, s.changed); err != nil {
			return err
		}
		var linkPage, farewell string
		s.change(func(m *model) { linkPage, m.linkPage = m.linkPage, "" })
		if linkPage == "" || ctx.Err() != nil {
			s.change(func(m *model) { farewell = m.farewell() })
			_, err := io.WriteString(&colorprofile.Writer{Forward: out, Profile: profileOf(out)}, farewell)
			return err
		}
		// On the ordinary screen the terminal wraps a link itself, so it copies in
		// one piece, and a code taller than the window can be scrolled to.
		fmt.Fprint(out, linkPage)
		if err := run(ctx, out, pause{}, nil); err != nil {
			return err
		}
	}
}

func profileOf(out io.Writer) colorprofile.Profile {
	if tui.StyleOf(out).Colour {
		return colorprofile.ANSI
	}
	return colorprofile.ASCII
}

// A redraw asks a model to look at what has changed, the time included.
type redraw struct{}

// run runs a model until it quits or ctx ends, and redraws it on each change.
func run(ctx context.Context, out io.Writer, model tea.Model, changed <-chan struct{}) error {
	p := tea.NewProgram(model, tea.WithOutput(out), tea.WithColorProfile(profileOf(out)), tea.WithoutSignalHandler(), tea.WithFPS(30))
	ctx, stop := context.WithCancel(ctx)
	var waking sync.WaitGroup
	defer waking.Wait()
	defer stop()
	waking.Go(func() {
		defer p.Quit()
		for ctx.Err() == nil {
			select {
			case <-changed:
			case <-time.After(settleTime / 2):
			case <-ctx.Done():
				return
			}
			p.Send(redraw{})
			time.Sleep(frameTime)
		}
	})
	if _, err := p.Run(); err != nil && !errors.Is(err, tea.ErrInterrupted) {
		return fmt.Errorf("cannot draw on this terminal: %w", err)
	}
	return nil
}

// program is a Screen as Bubble Tea sees it.
type program struct{ *Screen }

func (program) Init() tea.Cmd { return nil }

func (p program) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p, p.model.update(msg, time.Now())
}

func (p program) View() tea.View {
	p.mu.Lock()
	defer p.mu.Unlock()
	lines, cursor := p.model.view()
	return tea.View{Content: strings.Join(lines, "\n"), Cursor: cursor, AltScreen: true}
}

// pause waits for a key.
type pause struct{}

func (pause) Init() tea.Cmd  { return nil }
func (pause) View() tea.View { return tea.NewView("The session goes on. Press a key to return to it.") }

func (p pause) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if _, pressed := msg.(tea.KeyPressMsg); pressed {
		return p, tea.Quit
	}
	return p, nil
}
