package codex

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
	"github.com/perch/perch/client/agent/supervisor"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// serverGrace is how long the app-server has to stop once its UI has gone.
const serverGrace = 3 * time.Second

// Terminal returns Codex, found on PATH and run with args, with its own UI on the
// host's terminal.
//
// The UI reaches a private app-server through Perch, which passes every message
// on unchanged and adds its own. So Perch always knows which thread the UI has
// open, and what was answered at the keyboard. The app-server speaks on its standard
// streams: a socket of its own would obey any tool that reached it.
//
// link returns what the UI shows once it is open. It may be nil.
func Terminal(args []string, link func(context.Context) (string, error)) client.Agent {
	return &terminal{args: args, link: link, open: make(chan struct{})}
}

type terminal struct {
	args    []string
	link    func(context.Context) (string, error)
	thread  *thread
	ui      *supervisor.Process
	stopUI  context.CancelCauseFunc
	running sync.WaitGroup

	// open is closed once the UI has opened its first thread.
	open     chan struct{}
	openOnce sync.Once
	// importing is held while a thread's history is fetched. Whatever would add to
	// the thread waits for it, so that history and live events never overlap.
	importing sync.RWMutex
	// err is why the app-server ended before its UI.
	err error
}

func (t *terminal) Start(ctx context.Context, session *client.Session) error {
	t.thread = newThread(session)
	listener, dir, err := adapt.ListenPrivately(ctx)
	if err != nil {
		return err
	}
	ctx, t.stopUI = context.WithCancelCause(ctx)
	t.ui, err = supervisor.Start(ctx, supervisor.Command{
		Argv: slices.Concat([]string{program, "--remote", "unix://" + listener.Addr().String()}, t.resumeArgs(session), t.args),
		Dir:  session.Folder(), Lock: session.AgentLock(), Scratch: dir, Streams: supervisor.Terminal,
	})
	if err != nil {
		t.stopUI(nil)
		return errors.Join(err, listener.Close(), os.RemoveAll(dir))
	}
	// The app-server outlives ctx, so that the UI can leave in good order.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	// Tools run under the app-server, so none is among the UI's processes.
	server := adapt.SocketServer(life, adapt.OnlyFor(t.ui.Contains, t.serveUI))
	t.running.Go(func() { _ = server.Serve(listener) })
	t.running.Go(func() {
		<-t.ui.Done()
		if failure, failed := errors.AsType[*supervisor.ExitError](context.Cause(ctx)); failed {
			t.err = failure
		}
		t.stopUI(nil)
		end()
		_ = server.Close()
	})
	return nil
}

// configArgs picks the arguments that the app-server must have too.
func configArgs(args []string) (picked []string) {
	for i, arg := range args {
		if name, _, joined := strings.Cut(arg, "="); slices.Contains([]string{"-c", "--config", "--enable", "--disable"}, name) {
			picked = append(picked, arg)
			if !joined && i+1 < len(args) {
				picked = append(picked, args[i+1])
			}
		}
	}
	return picked
}

func (t *terminal) resumeArgs(session *client.Session) []string {
	id := session.Previous().GetConversationId()
	if id == "" || slices.Contains(t.args, "resume") || slices.Contains(t.args, "fork") {
		return nil
	}
	// The UI would exit, and so would that of every later run.
	if isGone(id) {
		adapt.CannotResume(session, errors.New("its thread is gone"))
		return nil
	}
	return []string{"resume", id}
}

// isGone reports whether no file among Codex's sessions is named for a thread.
func isGone(thread string) bool {
	home, _ := os.UserHomeDir()
	sessions := os.DirFS(filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "sessions"))
	gone := true
	_ = fs.WalkDir(sessions, ".", func(path string, _ fs.DirEntry, _ error) error {
		if gone = !strings.Contains(path, thread); gone {
			return nil
		}
		return fs.SkipAll
	})
	return gone
}

func (t *terminal) Handle(ctx context.Context, input client.Input) error {
	ctx, cancel := rpc.Patiently(ctx)
	defer cancel()
	if name := slashCommand(input); name == "clear" || name == "new" {
		return errors.New("only the terminal can start a new conversation, or it would be left on the old one")
	}
	select {
	case <-t.open:
	case <-ctx.Done():
		return errors.New("the agent has no conversation open yet: it may be waiting for an answer at its terminal")
	}
	t.importing.RLock()
	t.importing.RUnlock() //nolint:staticcheck // It only waits.
	return t.thread.handle(ctx, input)
}

func (t *terminal) Wait() error {
	t.running.Wait()
	t.thread.skipped.Report(t.thread.session)
	if t.err != nil {
		return t.err
	}
	return t.ui.Wait()
}

func (t *terminal) onlyAtTheTerminal(method string) {
	if strings.HasPrefix(method, "mcpServer/") || method == "item/tool/requestUserInput" {
		t.thread.session.Notice(sessionv1.Notice_LEVEL_WARNING, "Codex is waiting for an answer that can be given only at its terminal.")
	}
}
