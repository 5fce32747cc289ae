package claude

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	busyPoll = 20 * time.Millisecond
	idlePoll = 200 * time.Millisecond
	// lagPatience bounds a wait for the transcript, which is usually 140 ms behind.
	lagPatience = 3 * time.Second
)

// A mirror follows a conversation in the terminal UI. The transcript is the
// record; the module's reports come sooner, and give drafts and the bounds of
// turns. Its state belongs to the goroutine in run.
type mirror struct {
	progress
	*translator
	// life ends after Claude Code has.
	life  context.Context //nolint:containedctx // Hooks outlive their requests.
	tasks chan func()
	// orders takes what the mirror itself needs of the module.
	orders chan<- order
	// plugged is set once the module has said hello.
	plugged atomic.Bool
	// held counts the subagents' requests, which have no dialog at the terminal.
	held atomic.Int32

	conversation string
	// unconfirmed is a hook's word for a new conversation, until the module gives its own.
	unconfirmed opening
	main        transcript
	// since divides history from live records.
	since     time.Time
	copying   bool
	subagents map[string]*transcript
	unread    []*storedRecord

	turn       turn
	asks       []*ask
	awaited    map[string]func(error)
	commands   []string
	background background
	// asking holds the latest calls that the module has seen need permission.
	asking []openCall
}

// A turn is what is known of the running turn.
type turn struct {
	running bool
	// calls holds the tool calls that the module has seen, and whether the
	// transcript has their results.
	calls map[string]bool
	// early counts the blocks that the transcript gave before the module did.
	early   map[sessionv1.Draft_Kind]int
	settled []int
	// failure waits for the turn's end. It can be read before the module has
	// reported the turn's start.
	failure  string
	failedAt time.Time
	// request is the digest of the last request to the model, and retries counts its repeats.
	request string
	retries uint32
	// stopping is set by a viewer's interrupt, which should also end the command
	// that Claude Code then moves to the background.
	stopping bool
}

func newTurn() turn { return turn{calls: map[string]bool{}, early: map[sessionv1.Draft_Kind]int{}} }

func newMirror(life context.Context, session *client.Session, orders chan<- order) *mirror {
	return &mirror{
		session: session, translator: newTranslator(&adapt.Skipped{}),
		life: life, tasks: make(chan func()), orders: orders, turn: newTurn(), awaited: map[string]func(error){},
	}
}

// do runs a task in the mirror's goroutine, and reports whether it did.
func (m *mirror) do(ctx context.Context, task func()) bool {
	done := make(chan struct{})
	select {
	case m.tasks <- func() { task(); close(done) }:
		<-done
		return true
	case <-ctx.Done():
		return false
	}
}

func (m *mirror) run() {
	ticker := time.NewTicker(busyPoll)
	defer ticker.Stop()
	for poll := busyPoll; ; {
		select {
		case task := <-m.tasks:
			task()
		case <-ticker.C:
			m.drain()
			if !m.turn.running && time.Since(m.turn.failedAt) > lagPatience {
				m.showFailure()
			}
		case <-m.life.Done():
			m.drain()
			m.showFailure()
			m.skipped.Report(m.session)
			return
		}
		wanted := idlePoll
		if m.turn.running || m.background.subagents {
			wanted = busyPoll
		}
		if wanted != poll {
			poll = wanted
			ticker.Reset(poll)
		}
	}
}

// tell gives the module an order of the mirror's own.
func (m *mirror) tell(o order) {
	select {
	case m.orders <- o:
	case <-time.After(lagPatience):
	}
}

func (m *mirror) drain() { m.catchUp(0, func() bool { return false }) }

// catchUp takes records until done says so or patience runs out, and reports which.
func (m *mirror) catchUp(patience time.Duration, done func() bool) bool {
	deadline := time.Now().Add(patience)
	for !done() {
		if len(m.unread) == 0 {
			m.read()
		}
		if len(m.unread) > 0 {
			next := m.unread[0]
			m.unread[0], m.unread = nil, m.unread[1:]
			m.take(next)
		} else if time.Now().Before(deadline) {
			time.Sleep(busyPoll / 2)
		} else {
			return false
		}
	}
	return true
}

func (m *mirror) read() {
	if m.main.path == "" && m.conversation != "" {
		m.main.path = findTranscript(m.conversation)
	}
	if m.main.path == "" {
		return
	}
	if m.main.offset == 0 && !m.since.IsZero() {
		past := scanHistory(m.session, m.main.path, m.since)
		// A fork's copy is written late and in pieces, and is whole once something follows it.
		if m.copying = m.copying || !past.hasMessages; m.copying && !past.hasLiveMessages() {
			return
		}
		past.importInto(m.session)
		m.main, m.unread = past.transcript, past.live
	}
	keep := func(r *storedRecord) { m.unread = append(m.unread, r) }
	m.main.read(keep, adapt.Warner(m.session))

	dir := filepath.Join(strings.TrimSuffix(m.main.path, ".jsonl"), "subagents")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, isTranscript := strings.CutSuffix(entry.Name(), ".jsonl")
		if !isTranscript {
			continue
		}
		if m.subagents[name] == nil {
			m.subagents[name] = &transcript{path: filepath.Join(dir, entry.Name())}
			var about struct{ ToolUseID string }
			meta, _ := os.ReadFile(filepath.Join(dir, name+".meta.json"))
			adapt.Decode(meta, &about)
			m.link(strings.TrimPrefix(name, "agent-"), about.ToolUseID)
		}
		m.subagents[name].read(func(r *storedRecord) {
			if r.IsSidechain = true; !r.time().Before(m.since) {
				keep(r)
			}
		}, adapt.Warner(m.session))
	}
}

func (m *mirror) take(r *storedRecord) {
	if m.session.Mirrored(r.UUID) {
		return
	}
	main := m.parentOf(&r.record) == ""
	switch {
	case r.Type == "queue-operation":
		m.shellsReported(r.Content.text())
	case r.Type == "api-request" && main && strings.HasPrefix(r.QuerySource, "repl_main_thread"):
		m.requested(r.RequestDigest)
	case r.Subtype == "api_error" && main:
		// This record shows the retry itself.
		m.turn.request = ""
	}
	if r.PermissionMode != "" && main {
		m.session.Describe(func(agent *sessionv1.Agent) { agent.PermissionMode = r.PermissionMode })
	}
	if main && r.StoredAPIError && (m.turn.running || m.plugged.Load() && !m.session.Paused()) {
		m.showFailure()
		m.turn.failure, m.turn.failedAt = cmp.Or(r.Message.Content.text(), string(r.Error)), time.Now()
	} else {
		streaming := slices.Clone(m.drafts)
		for _, event := range m.stored(r) {
			m.show(r, event)
		}
		for _, d := range streaming {
			if !slices.Contains(m.drafts, d) {
				m.turn.settled = append(m.turn.settled, d.index)
			}
		}
	}
	if main && !m.plugged.Load() {
		m.inferTurn(r)
	}
}

func (m *mirror) show(r *storedRecord, event *sessionv1.Event) {
	switch body := event.GetBody().(type) {
	case *sessionv1.Event_Prompt:
		// The host has logged the prompts that it sent.
		name, _, _ := strings.Cut(body.Prompt.GetText(), " ")
		if i := slices.Index(m.commands, name); i >= 0 {
			m.commands = slices.Delete(m.commands, i, i+1)
			return
		}
		if r.Origin.Name == pluginName {
			return
		}
	case *sessionv1.Event_Reply:
		m.countEarly(event, sessionv1.Draft_KIND_REPLY, body.Reply)
	case *sessionv1.Event_Thinking:
		m.countEarly(event, sessionv1.Draft_KIND_THINKING, body.Thinking)
	case *sessionv1.Event_ToolResult:
		id := body.ToolResult.GetCallId()
		m.turn.calls[id] = true
		m.answeredLocally(id, r.localOutcome())
		if event.GetParentId() == "" {
			m.trackShell(r.StoredToolOutcome)
		}
	}
	m.emitRecorded(event, r.time())
}

// requested shows a retry, whose only trace may be the same request again.
func (m *mirror) requested(digest string) {
	if digest == "" || digest != m.turn.request {
		m.turn.request, m.turn.retries = digest, 0
		return
	}
	m.turn.retries++
	m.emit(adapt.Retry(&sessionv1.Retry{Attempt: m.turn.retries, Error: "A request to the model failed. The terminal shows why."}))
}

func (m *mirror) countEarly(event *sessionv1.Event, kind sessionv1.Draft_Kind, text *sessionv1.Text) {
	if event.GetParentId() == "" && text.GetItemId() == "" && m.turn.running {
		m.turn.early[kind]++
	}
}

// inferTurn finds the bounds of turns where policy keeps the module from loading.
func (m *mirror) inferTurn(r *storedRecord) {
	switch {
	case r.StoredAPIError:
		m.finishTurn(sessionv1.TurnEnd_REASON_ERROR)
	case r.Type == "user" && isInterruptMark(r.Message.Content.text()):
		m.finishTurn(sessionv1.TurnEnd_REASON_INTERRUPTED)
	case r.Subtype == "turn_duration":
		m.finishTurn(sessionv1.TurnEnd_REASON_DONE)
	case r.Type == "user" && r.Origin.Kind != "", r.Type == "assistant" && r.Message.Model != syntheticModel:
		m.startTurn()
	}
}

func (m *mirror) startTurn() {
	if !m.turn.running {
		m.turn.running = true
		m.session.StartTurn()
		m.doing(adapt.Thinking)
	}
}

func (m *mirror) finishTurn(reason sessionv1.TurnEnd_Reason) {
	var message string
	if reason == sessionv1.TurnEnd_REASON_ERROR {
		message, m.turn.failure = m.turn.failure, ""
		if isCutOff(message) {
			reason = sessionv1.TurnEnd_REASON_CUT_OFF
		}
	}
	m.showFailure()
	m.abandonDrafts("")
	m.turn = newTurn()
	m.endTurn(reason, message)
}

func (m *mirror) showFailure() {
	if m.turn.failure != "" {
		m.session.Notice(sessionv1.Notice_LEVEL_ERROR, m.turn.failure)
		m.turn.failure = ""
	}
}
