package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/tui"
	"github.com/perch/perch/internal/tui/screen"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// firstContact is how long --json holds its line back for the relay's answer,
// so that a script which reads the line finds the host online.
const firstContact = 2 * time.Second

// A hostScreen is what a host shows: the way in to its session, the state of
// its relay, and the session itself.
type hostScreen struct {
	app   *app
	flags hostFlags
	// outboundOnly is the session's, which may come from an earlier run.
	outboundOnly bool
	// statuses holds the latest unread status, so a blocked screen never blocks the host.
	statuses chan client.HostStatus
	// started closes once the agent runs. One that cannot start needs no link.
	started chan struct{}
	// ui takes the printer's place if somebody is at the keyboard.
	ui *screen.Screen

	mu      sync.Mutex
	printer *tui.Printer
}

func newHostScreen(a *app, flags hostFlags) *hostScreen {
	s := &hostScreen{app: a, flags: flags, statuses: make(chan client.HostStatus, 1), printer: tui.NewPrinter(a.stdout, tui.StyleOf(a.stdout))}
	s.started = make(chan struct{})
	if !flags.json && !flags.Attended && !flags.Daemon && a.atKeyboard() {
		s.ui = screen.New()
		s.app = a.sayingTo(s.ui)
	}
	return s
}

func (s *hostScreen) noteStatus(status client.HostStatus) {
	for {
		select {
		case s.statuses <- status:
			return
		case <-s.statuses:
		}
	}
}

// follow shows the session until it ends.
func (s *hostScreen) follow(ctx context.Context, host *client.Host) {
	if s.flags.json {
		return
	}
	noteStart := sync.OnceFunc(func() { close(s.started) })
	err := host.Follow(ctx, 0, func(update client.Update) {
		if status := update.Event.GetState().GetStatus(); status > sessionv1.State_STATUS_STARTING && status != sessionv1.State_STATUS_ENDED {
			noteStart()
		}
		if end := update.Event.GetEnd(); end != nil {
			end.Message = "" // It follows on stderr.
		}
		if s.ui != nil {
			s.ui.Update(update)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = show(s.printer, update) // The session goes on without a screen.
	})
	if err != nil {
		s.app.say("cannot show the session here: %v", err)
	}
}

// announce prints the way in, again if the session's id changes, and reports
// outages, until ctx ends.
func (s *hostScreen) announce(ctx context.Context, session string) {
	var printing sync.WaitGroup
	defer printing.Wait()
	var announced string
	supersede := func() {}
	start := func() {
		if id := session; id != announced {
			supersede()
			current, cancel := context.WithCancel(ctx)
			announced, supersede = id, cancel
			printing.Go(func() { s.printWayIn(current, id) })
		}
	}
	if !s.flags.json {
		start()
	}
	relay := outage{app: s.app, meanwhile: "; the agent goes on, and viewers will catch up"}
	defer relay.stop()
	impatient := time.After(firstContact)
	var watching string
	for ctx.Err() == nil {
		select {
		case status := <-s.statuses:
			if relay.report(status.Connected, status.Problem); s.ui != nil {
				s.ui.HostStatus(status)
			}
			if now := tui.Audience(status.Audience); now != watching && status.Audience != nil && s.ui == nil && !s.flags.json {
				watching = now
				s.aside("Watching: " + cmp.Or(now, "nobody"))
			}
			if status.Session != session && s.flags.json {
				s.app.say("the relay's copy of session %s differs from this journal, so it goes on as session %s", session, status.Session)
			}
			if session = status.Session; !status.Connected && status.Problem == nil {
				continue
			}
		case <-impatient:
		case <-ctx.Done():
		}
		start()
	}
	start()
}

func (s *hostScreen) printWayIn(ctx context.Context, session string) {
	if s.flags.lan {
		if err := s.app.local.AwaitLAN(ctx); err != nil && ctx.Err() == nil {
			s.app.say("%v", err)
		}
	}
	if s.flags.json {
		// The line is owed even after a quick exit. With no relay the URL is empty,
		// and the outage has been reported.
		url, _ := s.app.client.SessionURL(context.WithoutCancel(ctx), session)
		_ = printJSON(s.app.stdout, map[string]string{"session": session, "url": url}) // The session goes on without a reader.
		return
	}
	if s.ui == nil {
		s.aside("Session " + session)
	}
	if s.flags.Daemon {
		s.aside(s.app.daemonGreeting())
	} else if err := s.printLink(ctx, session); err != nil && ctx.Err() == nil {
		s.app.say("cannot make a link: %v", err)
	}
}

// printLink shows the host's link. On the full screen, which can be up for days,
// it goes on to replace each link that expires.
func (s *hostScreen) printLink(ctx context.Context, session string) error {
	for {
		link, role, err := s.app.hostLink(ctx, session, s.outboundOnly)
		if err != nil {
			return err
		}
		select {
		case <-s.started:
		case <-ctx.Done():
			return nil
		}
		code, whyNot := s.app.forPhone(link.URL, s.app.stdout)
		text := strings.TrimSpace(fmt.Sprintf("Open that link in a browser; %s.\nIn a terminal: perch watch %.8s\n%s", exposure(link, role), session, whyNot))
		if s.ui == nil {
			s.aside(fmt.Sprintf("\n  %s\n\n%s\n%s\n", tui.Line(link.URL), text, code))
			return nil
		}
		s.ui.Invite(screen.Invitation{URL: link.URL, Text: text, QR: code})
		if !awaitClock(ctx, link.Expires) {
			return nil
		}
	}
}

// awaitClock waits until the clock shows a time, and reports whether ctx lives.
// One long timer would stand still while a laptop sleeps.
func awaitClock(ctx context.Context, until time.Time) bool {
	for tick := time.Tick(time.Minute); ; {
		select {
		case <-ctx.Done():
			return false
		case now := <-tick:
			if now.Round(0).After(until) {
				return true
			}
		}
	}
}

// hostLink makes the link that a host shows.
func (a *app) hostLink(ctx context.Context, session string, outboundOnly bool) (client.Link, relayv1.Role, error) {
	options := client.ShareOptions{Role: relayv1.Role_ROLE_OWNER, Name: "owner", TTL: limits.LinkTTL}
	if outboundOnly {
		// This screen may be in front of an audience, and a link outlives the flag.
		options.Role, options.Name = relayv1.Role_ROLE_VIEW, "audience"
	}
	remote, err := a.client.Resolve(ctx, session)
	if err != nil {
		return client.Link{}, options.Role, err
	}
	link, err := remote.Share(ctx, options)
	return link, options.Role, err
}

func (s *hostScreen) aside(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.printer.Aside(text)
	s.printer.Flush()
}
