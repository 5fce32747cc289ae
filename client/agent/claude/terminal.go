package claude

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"uuid"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/supervisor"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// modulePatience is how long the module has to load, or to take an order.
const modulePatience = 15 * time.Second

const noModule = "Perch's plugin is not running, so prompts and interrupts work only at the terminal. " +
	"Claude Code may be waiting at a first-run question, be older than 2.1.287, have plugins turned off by a flag or a policy, " +
	"or have been started by a wrapper that gives it a terminal of its own."

// Terminal returns Claude Code, found on PATH and run with args, with its own UI
// on the host's terminal. It is mirrored and steered through a plugin that lasts
// for this run: Perch types nothing, and changes no setting.
//
// link returns what the /perch command shows. It may be nil.
func Terminal(args []string, link func(context.Context) (string, error)) client.Agent {
	return &terminal{args: args, link: link, orders: make(chan order)}
}

type terminal struct {
	args   []string
	link   func(context.Context) (string, error)
	orders chan order

	session *client.Session
	mirror  *mirror
	process *supervisor.Process
	running sync.WaitGroup
}

func (t *terminal) Start(ctx context.Context, session *client.Session) error {
	t.session = session
	session.Describe(describeSteerable)
	session.Offer(terminalMenu())
	listener, dir, err := adapt.ListenPrivately(ctx)
	if err != nil {
		return err
	}
	plugin := filepath.Join(dir, "plugin")
	args := slices.Concat(resumeArgs(ctx, session, t.args), t.args)
	// Knowing the conversation ahead keeps the mirror working where hooks are off.
	conversation, source := chosenConversation(args), "resume"
	if !hasFlag(args, conversationFlags()...) {
		conversation, source = uuid.New().String(), "startup"
		args = slices.Concat([]string{"--session-id=" + conversation}, args)
	}
	if err = writePlugin(plugin, listener.Addr().String()); err == nil {
		t.process, err = supervisor.Start(ctx, supervisor.Command{
			Argv: slices.Concat([]string{program, "--plugin-dir=" + plugin}, args),
			Dir:  session.Folder(), Lock: session.AgentLock(), Env: []string{nestedMark}, Scratch: dir, Streams: supervisor.Terminal,
		})
	}
	if err != nil {
		return errors.Join(err, listener.Close(), os.RemoveAll(dir))
	}

	// The mirror outlives ctx, to take what Claude Code writes as it stops.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	t.mirror = newMirror(life, session, t.orders)
	server := (&bridge{mirror: t.mirror, orders: t.orders, footer: t.footer, link: t.link, agent: t.process}).server(life)
	t.running.Go(func() { _ = server.Serve(listener) })
	t.running.Go(func() {
		t.mirror.follow(opening{Conversation: conversation, Source: source, at: time.Now()})
		t.mirror.run()
	})
	t.running.Go(func() {
		select {
		case <-time.After(modulePatience):
			t.mirror.do(life, t.checkModule)
		case <-t.process.Done():
		}
		<-t.process.Done()
		end()
		_ = server.Close()
	})
	return nil
}

func describeSteerable(agent *sessionv1.Agent) {
	agent.Name = agentName
	agent.Capabilities = []sessionv1.Capability{
		sessionv1.Capability_CAPABILITY_PROMPT, sessionv1.Capability_CAPABILITY_INTERRUPT,
		sessionv1.Capability_CAPABILITY_SET_MODEL, sessionv1.Capability_CAPABILITY_EDIT_INPUT, sessionv1.Capability_CAPABILITY_DENIAL_REASON,
	}
	agent.Limitations = []string{
		"Claude Code's terminal UI lets no plugin attach files, or set the permission mode or a thinking limit. Run it with --headless for those.",
		"Only /clear, /compact and /plan work from here, because other commands open dialogs or change settings.",
	}
}

func (t *terminal) checkModule() {
	if !t.mirror.plugged.Load() {
		t.session.Describe(func(agent *sessionv1.Agent) {
			agent.Capabilities = []sessionv1.Capability{sessionv1.Capability_CAPABILITY_EDIT_INPUT, sessionv1.Capability_CAPABILITY_DENIAL_REASON}
			agent.Limitations = []string{noModule}
		})
	}
}

func terminalMenu() *sessionv1.Menu {
	return &sessionv1.Menu{
		Commands: []*sessionv1.Menu_Entry{
			{Id: "clear", Label: "clear", Description: "Start a new conversation"},
			{Id: "compact", Label: "compact", Description: "Summarise the conversation to free context"},
			{Id: "plan", Label: "plan", Description: "Change nothing until a plan is approved"},
		},
		Models: []*sessionv1.Menu_Entry{
			{Id: "default", Label: "Default", Description: "The model chosen at the terminal"},
			{Id: "opus", Label: "Opus"}, {Id: "sonnet", Label: "Sonnet"}, {Id: "haiku", Label: "Haiku"},
		},
	}
}

func (t *terminal) footer() footer {
	shown := footer{Label: "/perch: " + adapt.Audience(t.session)}
	if t.mirror.held.Load() > 0 {
		shown.Waiting = "A subagent is waiting for permission. Answer in a viewer, or type /perch to answer here."
	}
	return shown
}

func (t *terminal) Handle(ctx context.Context, input client.Input) error {
	m := t.mirror
	switch body := input.GetBody().(type) {
	case *sessionv1.Command_Prompt:
		return t.prompt(ctx, adapt.PromptText(input))
	case *sessionv1.Command_Interrupt:
		return t.order(ctx, order{Type: "interrupt"}, func() { m.turn.stopping = m.turn.running }, func(error) {})
	case *sessionv1.Command_SetModel:
		model := body.SetModel.GetModel()
		return t.order(ctx, order{Type: "model", Text: model}, func() {}, func(error) {
			t.session.Describe(func(agent *sessionv1.Agent) { agent.Model = model })
		})
	}
	return adapt.ErrUnsupported
}

func (t *terminal) prompt(ctx context.Context, text string) error {
	m := t.mirror
	// The host has begun a turn, and only a prompt that enters will end it.
	endUnusedTurn := func(reason sessionv1.TurnEnd_Reason) {
		if !m.turn.running {
			m.drain()
			m.endTurn(reason, "")
		}
	}
	command, isCommand := strings.CutPrefix(strings.TrimSpace(text), "/")
	if !isCommand {
		return t.order(ctx, order{Type: "prompt", Text: text}, func() {}, func(err error) {
			if err != nil {
				endUnusedTurn(sessionv1.TurnEnd_REASON_ERROR)
			}
		})
	}
	name, args, _ := strings.Cut(command, " ")
	if !slices.ContainsFunc(terminalMenu().GetCommands(), func(e *sessionv1.Menu_Entry) bool { return e.GetId() == name }) {
		return fmt.Errorf("/%.40s works only at the terminal: from here use /clear, /compact or /plan, or start the prompt with another character", name)
	}
	return t.order(ctx, order{Type: "command", Text: name, Args: args},
		func() { m.commands = append(m.commands, "/"+name) },
		func(error) { endUnusedTurn(sessionv1.TurnEnd_REASON_DONE) })
}

// order hands the module an order. before and after run in the mirror's goroutine.
func (t *terminal) order(ctx context.Context, o order, before func(), after func(error)) error {
	o.ID = uuid.New().String()
	return awaitVerdict(ctx, t.session, func(verdict func(error)) error {
		t.mirror.do(t.mirror.life, func() {
			before()
			t.mirror.awaited[o.ID] = func(err error) {
				after(err)
				verdict(err)
			}
		})
		select {
		case t.orders <- o:
			return nil
		case <-t.process.Done():
			return errors.New("the agent has exited")
		case <-time.After(modulePatience):
			return errors.New(noModule) //nolint:staticcheck // It is shown as it is.
		}
	})
}

func (t *terminal) Wait() error {
	t.running.Wait()
	return t.process.Wait()
}
