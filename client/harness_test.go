package client_test

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/internal/conn"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/proxy"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
	"github.com/perch/perch/relay"
)

// A stage is a real relay behind a faulty proxy, and a device signed in to it.
type stage struct {
	*testing.T
	config relay.Config
	server *relay.Server
	proxy  *proxy.Proxy
	home   string
	folder string
	client *client.Client
}

func newStage(t *testing.T, edit ...func(*relay.Config)) *stage {
	t.Parallel()
	s := &stage{T: t, proxy: proxy.Start(t), home: t.TempDir(), folder: t.TempDir()}
	s.config = relay.Config{DataDir: t.TempDir(), PublicURL: s.proxy.URL(), Heartbeat: time.Second, Logger: slog.New(slog.DiscardHandler)}
	for _, e := range edit {
		e(&s.config)
	}
	s.startRelay()
	t.Cleanup(s.stopRelay)
	s.client = s.open(s.home)
	must(s.client.Login(t.Context(), must(relay.Invite(t.Context(), s.config, "ada"))))
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *stage) open(home string) *client.Client {
	return must(client.Open(client.Options{Home: home}))
}

func (s *stage) startRelay() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s.server = must(relay.New(s.config))
	go s.server.Serve(listener)
	s.proxy.Route(listener.Addr().String())
}

func (s *stage) stopRelay() {
	s.proxy.Route()
	s.proxy.Cut(proxy.All)
	s.server.Shutdown(context.Background())
}

func (s *stage) await(what string, condition func() bool) {
	s.Helper()
	process.Await(s.T, what, condition)
}

// ctx ends well before the test's own time does, so that a hang names its line.
func (s *stage) ctx() context.Context {
	ctx, cancel := context.WithTimeout(s.Context(), process.Patience)
	s.Cleanup(cancel)
	return ctx
}

// A puppet is a hosted agent that does nothing by itself: the test drives its Session.
type puppet struct {
	*client.Session
	host    *client.Host
	stop    context.CancelFunc
	stopped <-chan struct{}
	started chan struct{}

	mu      sync.Mutex
	prompts []string
	status  client.HostStatus
}

func (p *puppet) Start(ctx context.Context, session *client.Session) error {
	p.Session, p.stopped = session, ctx.Done()
	session.Describe(func(agent *sessionv1.Agent) {
		agent.Capabilities = []sessionv1.Capability{sessionv1.Capability_CAPABILITY_PROMPT, sessionv1.Capability_CAPABILITY_STEER}
	})
	close(p.started)
	return nil
}

func (p *puppet) Handle(_ context.Context, input client.Input) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prompts = append(p.prompts, input.GetPrompt().GetText())
	return nil
}

func (p *puppet) Wait() error { <-p.stopped; return nil }

func (p *puppet) heard() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.prompts)
}

func (p *puppet) latestStatus() client.HostStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

func (p *puppet) end() error {
	p.stop()
	_, err := p.host.Wait()
	return err
}

func (s *stage) awaitConnected(p *puppet) {
	s.Helper()
	s.await("the host to connect", func() bool { return p.latestStatus().Connected })
}

// finish ends a session, all of which must reach the relay. A host that has ended
// waits only a few seconds for a first connection.
func (s *stage) finish(p *puppet) {
	s.Helper()
	s.awaitConnected(p)
	must(0, p.end())
}

func (s *stage) hostOn(c *client.Client, options client.HostOptions) *puppet {
	ctx, stop := context.WithCancel(context.Background())
	p := &puppet{stop: stop, started: make(chan struct{})}
	options.Folder = s.folder
	options.OnStatus = func(status client.HostStatus) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.status = status
	}
	p.host = must(c.Host(ctx, p, options))
	s.Cleanup(func() { p.end() })
	<-p.started
	return p
}

func (s *stage) host() *puppet { return s.hostOn(s.client, client.HostOptions{}) }

// A spectator is a viewer that keeps what it is shown.
type spectator struct {
	*client.Viewer

	mu     sync.Mutex
	opened *client.Opened
	events []*sessionv1.Event
	draft  string
	resets int
}

func (s *stage) watch(session string, options client.WatchOptions) *spectator {
	v := &spectator{}
	options.OnUpdate = func(update client.Update) {
		v.mu.Lock()
		defer v.mu.Unlock()
		switch {
		case update.Opened != nil:
			v.opened = update.Opened
		case update.Event != nil:
			v.events = append(v.events, update.Event)
		case update.Draft != nil:
			v.draft = v.draft[:min(int(update.Draft.GetOffset()), len(v.draft))] + update.Draft.GetText()
		case update.Reset != nil:
			v.events, v.resets = nil, v.resets+1
		}
	}
	// A viewer waits only a few seconds for a host that is on its way.
	s.await("the relay to know the session", func() bool {
		viewer, err := must(s.client.Resolve(s.ctx(), session)).Watch(s.ctx(), options)
		if conn.Because(err, relayv1.Refusal_REASON_NOT_FOUND) {
			return false
		}
		v.Viewer = must(viewer, err)
		return true
	})
	s.Cleanup(v.Close)
	return v
}

func (v *spectator) log() []*sessionv1.Event {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.events)
}

func (v *spectator) drafted() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.draft
}

func (v *spectator) replies() (texts []string) {
	for _, event := range v.log() {
		if reply := event.GetReply(); reply != nil {
			texts = append(texts, reply.GetText())
		}
	}
	return texts
}

func (s *stage) awaitReply(v *spectator, text string) {
	s.Helper()
	s.await("the reply "+text, func() bool { return slices.Contains(v.replies(), text) })
}

func permission(command string) *sessionv1.Request {
	return &sessionv1.Request{Kind: sessionv1.Request_KIND_PERMISSION, Call: &sessionv1.ToolCall{Name: "Bash", Subject: command}}
}

func prompt(text string) *sessionv1.Command {
	return &sessionv1.Command{Body: &sessionv1.Command_Prompt{Prompt: &sessionv1.SendPrompt{Text: text}}}
}
