// Package hosted hosts an agent in a test, with a real relay on loopback and a
// viewer that has the whole session.
package hosted

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/client"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
	"github.com/perch/perch/relay"
)

// Patience is how long a test waits for anything. Gemini CLI can need a minute to resume.
const Patience = 100 * time.Second

// A Device is signed in to a relay of its own.
type Device struct {
	*client.Client
	// Home is its state folder.
	Home     string
	RelayURL string
	t        testing.TB
}

// NewDevice starts a relay and signs a device in.
func NewDevice(t testing.TB) *Device {
	t.Helper()
	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	config := relay.Config{DataDir: t.TempDir(), PublicURL: "http://" + listener.Addr().String(), Logger: slog.New(slog.DiscardHandler)}
	server := Must(relay.New(config))
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx)
		serving.Wait()
	})
	d := &Device{Home: t.TempDir(), RelayURL: config.PublicURL, t: t}
	d.Client = Must(client.Open(client.Options{Home: d.Home}))
	Must(d.Login(t.Context(), Must(relay.Invite(t.Context(), config, "ada"))))
	return d
}

// Must is for the steps that set a test up.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A Run is one run of a host, seen by its owner.
type Run struct {
	*View
	stop context.CancelFunc
	// SetPaused and Wait are the host's.
	SetPaused func(bool) error
	Wait      func() (exitCode int, err error)
}

// Start hosts an agent on a new device.
func Start(t testing.TB, agent client.Agent, folder string) *Run {
	t.Helper()
	return NewDevice(t).Run(agent, client.HostOptions{Folder: folder})
}

// Run hosts an agent until Stop or the end of the test.
func (d *Device) Run(agent client.Agent, options client.HostOptions) *Run {
	d.t.Helper()
	ctx, stop := context.WithCancel(d.t.Context())
	host, err := d.Host(ctx, agent, options)
	if err != nil {
		stop()
		d.t.Fatal(err)
	}
	r := &Run{stop: stop, SetPaused: host.SetPaused, Wait: sync.OnceValues(host.Wait)}
	d.t.Cleanup(r.Stop)
	r.View = d.Watch(host.ID())
	if options.Continue {
		r.SkipToContinuation()
	}
	return r
}

// Stop ends the agent and waits for the host.
func (r *Run) Stop() {
	r.stop()
	_, _ = r.Wait()
}

// A View is a viewer and all that it has had. Its Next methods walk through the
// events in order.
type View struct {
	*client.Viewer
	Remote *client.Remote
	t      testing.TB

	mu     sync.Mutex
	events []*sessionv1.Event
	state  *sessionv1.Event
	drafts map[string]string
	cursor int

	arriving []client.Update // the viewer's goroutine's
}

// Watch opens a session, by its id or a link, from its first event.
func (d *Device) Watch(session string) *View {
	d.t.Helper()
	v := &View{t: d.t, Remote: Must(d.Resolve(d.t.Context(), session)), drafts: map[string]string{}}
	v.Viewer = Open(d.t, v.Remote, client.WatchOptions{From: 1, OnUpdate: v.update})
	v.Until("the state", func() bool { return v.State() != nil })
	return v
}

// Open opens a viewer until the test ends. It outwaits a host that is slow to
// reach the relay, which Watch gives up on after a few seconds.
func Open(t testing.TB, remote *client.Remote, options client.WatchOptions) *client.Viewer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	for {
		viewer, err := remote.Watch(ctx, options)
		if err == nil {
			t.Cleanup(viewer.Close)
			return viewer
		}
		if relayv1.RefusalOf(err).GetReason() != relayv1.Refusal_REASON_NOT_FOUND || ctx.Err() != nil {
			t.Fatal(err)
		}
	}
}

// update takes in a group of updates all at once.
func (v *View) update(update client.Update) {
	if v.arriving = append(v.arriving, update); !update.Drained {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, u := range v.arriving {
		switch piece := u.Draft; {
		case u.Opened != nil:
			v.state = u.Opened.State
		case u.Event != nil:
			if v.events = append(v.events, u.Event); u.Event.GetState() != nil && u.Event.GetSeq() > v.state.GetSeq() {
				v.state = u.Event
			}
		case piece == nil:
		case uint64(len(v.drafts[piece.GetItemId()])) == piece.GetOffset():
			v.drafts[piece.GetItemId()] += piece.GetText()
		default:
			v.drafts[piece.GetItemId()] = piece.GetText()
		}
	}
	v.arriving = nil
}

// State returns the latest state. Unlike the viewer's own, a live one is never
// ahead of Events.
func (v *View) State() *sessionv1.State {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.state.GetState()
}

// SkipToContinuation passes over the runs before a continued one.
func (v *View) SkipToContinuation() {
	v.t.Helper()
	Next(v, (*sessionv1.Event).GetDivider, func(d *sessionv1.Divider) bool { return d.GetKind() == sessionv1.Divider_KIND_CONTINUED })
	v.Until("the new run", func() bool { return v.State().GetStatus() != sessionv1.State_STATUS_ENDED })
}

// SkipToNow passes over all the events so far.
func (v *View) SkipToNow() { v.cursor = len(v.Events()) }

// Context returns a context that ends when patience does.
func (v *View) Context() context.Context {
	ctx, cancel := context.WithTimeout(v.t.Context(), Patience)
	v.t.Cleanup(cancel)
	return ctx
}

// Until waits for a condition, and shows the session if it never holds.
func (v *View) Until(what string, holds func() bool) {
	v.t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			v.Fatalf("waited in vain for %s", what)
		}
	}
}

// Fatalf fails the test, and shows the end of the session.
func (v *View) Fatalf(format string, args ...any) {
	v.t.Helper()
	var log strings.Builder
	events := slices.DeleteFunc(v.Events(), func(e *sessionv1.Event) bool { return e.GetState() != nil })
	for _, event := range events[max(0, len(events)-30):] {
		fmt.Fprintf(&log, "\n%d %s %.300s", event.GetSeq(), event.GetParentId(), fmt.Sprint(event.GetBody()))
	}
	v.t.Fatalf("%s%s\nstate: %v", fmt.Sprintf(format, args...), log.String(), v.State())
}

// Events returns all the events so far.
func (v *View) Events() []*sessionv1.Event {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.events)
}

// All returns the bodies of one type so far, such as (*sessionv1.Event).GetReply.
func All[T any](v *View, body func(*sessionv1.Event) *T) (all []*T) {
	for _, event := range v.Events() {
		if b := body(event); b != nil {
			all = append(all, b)
		}
	}
	return all
}

// Next waits for the next body of one type that passes every filter.
func Next[T any](v *View, body func(*sessionv1.Event) *T, filters ...func(*T) bool) (found *T) {
	v.t.Helper()
	v.Until(fmt.Sprintf("the next %T", found), func() bool {
		for _, event := range v.Events()[v.cursor:] {
			v.cursor++
			if found = body(event); found != nil && !slices.ContainsFunc(filters, func(passes func(*T) bool) bool { return !passes(found) }) {
				return true
			}
		}
		return false
	})
	return found
}

// Talk returns the prompts and replies so far, as "> prompt" and "reply".
func (v *View) Talk() (lines []string) {
	for _, event := range v.Events() {
		if prompt := event.GetPrompt(); prompt != nil {
			lines = append(lines, "> "+prompt.GetText())
		} else if reply := event.GetReply(); reply != nil {
			lines = append(lines, reply.GetText())
		}
	}
	return lines
}

// WantTalk fails unless Talk is exactly lines.
func (v *View) WantTalk(lines ...string) {
	v.t.Helper()
	if got := v.Talk(); !slices.Equal(got, lines) {
		v.Fatalf("the session reads\n%.200q\nwant\n%.200q", got, lines)
	}
}

// Drafted waits for a draft that contains text, and returns its item's id.
func (v *View) Drafted(text string) (item string) {
	v.t.Helper()
	v.Until("a draft of "+text, func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		for id, sofar := range v.drafts {
			if strings.Contains(sofar, text) {
				item = id
			}
		}
		return item != ""
	})
	return item
}

// NextRequest waits for the next request.
func (v *View) NextRequest() *sessionv1.Request {
	v.t.Helper()
	return Next(v, (*sessionv1.Event).GetRequest)
}

// TurnEnds waits for the next end of a turn, which must have this reason.
func (v *View) TurnEnds(reason sessionv1.TurnEnd_Reason) *sessionv1.TurnEnd {
	v.t.Helper()
	end := Next(v, (*sessionv1.Event).GetTurnEnd)
	if end.GetReason() != reason {
		v.Fatalf("the turn ended with %v, want %v", end, reason)
	}
	return end
}

// Apply sends a command, which must reach the agent.
func (v *View) Apply(command *sessionv1.Command) {
	v.t.Helper()
	if _, err := v.Do(v.Context(), command); err != nil {
		v.Fatalf("%.200s: %v", command, err)
	}
}

// Say sends a prompt, which must reach the agent.
func (v *View) Say(text string, files ...*sessionv1.Attachment) {
	v.t.Helper()
	v.Apply(Prompt(text, files...))
}

// Turn sends a prompt and waits for its turn to end well.
func (v *View) Turn(text string) {
	v.t.Helper()
	v.Say(text)
	v.TurnEnds(sessionv1.TurnEnd_REASON_DONE)
}

// Choose answers a request with its option of a kind, and anything else in answer.
func (v *View) Choose(request *sessionv1.Request, kind sessionv1.Option_Kind, answer *sessionv1.Answer) {
	v.t.Helper()
	answer.RequestId, answer.OptionId, answer.Digest = request.GetId(), client.OptionOf(request, kind).GetId(), client.Digest(request)
	v.Apply(&sessionv1.Command{Body: &sessionv1.Command_Answer{Answer: answer}})
}

// Allow allows a request once.
func (v *View) Allow(request *sessionv1.Request) {
	v.t.Helper()
	v.Choose(request, sessionv1.Option_KIND_ALLOW_ONCE, &sessionv1.Answer{})
}

// Deny denies a request.
func (v *View) Deny(request *sessionv1.Request, message string) {
	v.t.Helper()
	v.Choose(request, sessionv1.Option_KIND_DENY, &sessionv1.Answer{Message: message})
}

// StopTurn interrupts the running turn and waits for its end.
func (v *View) StopTurn() {
	v.t.Helper()
	v.Until("the turn's state", func() bool {
		starts := All(v, (*sessionv1.Event).GetTurnStart)
		return len(starts) > 0 && v.State().GetTurn() == starts[len(starts)-1].GetTurn()
	})
	if _, err := v.Interrupt(v.Context()); err != nil {
		v.Fatalf("interrupt: %v", err)
	}
	v.TurnEnds(sessionv1.TurnEnd_REASON_INTERRUPTED)
}

// Prompt returns a prompt's command.
func Prompt(text string, files ...*sessionv1.Attachment) *sessionv1.Command {
	return &sessionv1.Command{Body: &sessionv1.Command_Prompt{Prompt: &sessionv1.SendPrompt{Text: text, Attachments: files}}}
}

// SetModel returns the command that chooses a model.
func SetModel(model string) *sessionv1.Command {
	return &sessionv1.Command{Body: &sessionv1.Command_SetModel{SetModel: &sessionv1.SetModel{Model: model}}}
}

// SetMode returns the command that chooses a permission mode.
func SetMode(mode string) *sessionv1.Command {
	return &sessionv1.Command{Body: &sessionv1.Command_SetPermissionMode{SetPermissionMode: &sessionv1.SetPermissionMode{Mode: mode}}}
}
