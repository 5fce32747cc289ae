package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func (a *app) startSessionCommand() *cobra.Command {
	var on string
	start := &sessionv1.StartSession{}
	cmd := &cobra.Command{
		Use:   "start [PROMPT]",
		Short: "Start a session on a machine that runs a daemon",
		Long: `Asks a daemon to start a session, and prints the session's id. A PROMPT of "-" is
read from standard input. --on, --dir and --agent can be left out where there is
only one to choose.`,
	}
	flags := cmd.Flags()
	flags.StringVar(&on, "on", "", "the `DAEMON`: its name, its machine or its id")
	flags.StringVar(&start.Folder, "dir", "", "one of the daemon's folders, by its `PATH` or its last part")
	flags.StringVar(&start.Agent, "agent", "", "one of the daemon's agents")
	flags.Var((*label)(&start.Title), "title", "the session's title")
	flags.Var((*label)(&start.Name), "name", "in a worktree, call the branch perch-`NAME`")
	flags.BoolVar(&start.SkipPermissions, "skip-permissions", false, "switch the agent's permission checks off, if the daemon allows it")
	return oneShot(cmd, hostTimeout, func(ctx context.Context, args []string) error {
		start.Prompt = strings.Join(args, " ")
		daemon, err := a.daemonNamed(ctx, on)
		if err != nil {
			return err
		}
		// On the daemon's own machine, "." and "~/src" mean what they do to the shell.
		if local, err := filepath.Abs(expandHome(start.GetFolder())); err == nil {
			if local, _ = filepath.EvalSymlinks(local); slices.Contains(daemonOf(daemon).GetFolders(), local) {
				start.Folder = local
			}
		}
		if !utf8.ValidString(start.GetFolder() + start.GetAgent()) {
			return errNotUTF8
		}
		return a.launch(ctx, daemon.ID, &sessionv1.Command{Body: &sessionv1.Command_StartSession{StartSession: start}})
	})
}

// launch gives a daemon a start or a resume, and prints the session's id once it
// runs or is waiting its turn.
func (a *app) launch(ctx context.Context, daemon string, command *sessionv1.Command) error {
	started, err := a.order(ctx, daemon, command, func(s *sessionv1.DaemonSession, commandID string) bool {
		status := s.GetStatus()
		return s.GetCommandId() == commandID && status != sessionv1.DaemonSession_STATUS_STARTING && status != sessionv1.DaemonSession_STATUS_STOPPING
	})
	switch {
	case err != nil:
		return err
	case started.GetProblem() != "":
		return errors.New(started.GetProblem())
	case started.GetStatus() == sessionv1.DaemonSession_STATUS_WAITING:
		a.say("the daemon is at capacity; the session starts when another ends, and \"perch stop %.8s\" takes it back", started.GetSessionId())
	}
	_, err = fmt.Fprintln(a.stdout, tui.Line(started.GetSessionId()))
	return err
}

// order gives a daemon a command, then waits for its state to list a session that
// shows the outcome.
func (a *app) order(ctx context.Context, daemon string, command *sessionv1.Command, shows func(s *sessionv1.DaemonSession, commandID string) bool) (*sessionv1.DaemonSession, error) {
	changed := make(chan struct{}, 1)
	viewer, err := a.openViewer(ctx, daemon, client.WatchOptions{Tail: 1, OnUpdate: func(client.Update) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}})
	if err != nil {
		return nil, err
	}
	defer viewer.Close()
	receipt, err := viewer.Do(ctx, proto.CloneOf(command))
	if refused, ok := errors.AsType[*client.ReceiptError](err); ok && refused.Receipt.GetReason() == sessionv1.Receipt_REASON_LAPSED {
		// It had no effect: it named the run of a daemon that has just been restarted.
		receipt, err = viewer.Do(ctx, command)
	}
	for err == nil {
		for _, s := range viewer.State().GetAgent().GetDaemon().GetSessions() {
			if shows(s, receipt.GetCommandId()) {
				return s, nil
			}
		}
		select {
		case <-changed:
		case <-viewer.Done():
			return nil, viewer.Err()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("%w; the daemon may still do it, so check with \"perch machines\" before you try again", context.Cause(ctx))
	}
	return nil, err
}
