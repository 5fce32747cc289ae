package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func (a *app) stopSessionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop SESSION", Short: "End a session that a daemon runs, and wait until it has ended", Args: takes(1, 1)}
	return oneShot(cmd, hostTimeout+limits.StopGrace, func(ctx context.Context, args []string) error {
		daemon, session, err := a.daemonRunning(ctx, args[0])
		if err != nil {
			return err
		}
		stop := &sessionv1.Command{Body: &sessionv1.Command_StopSession{StopSession: &sessionv1.StopSession{SessionId: session}}}
		stopped, err := a.order(ctx, daemon, stop, func(s *sessionv1.DaemonSession, _ string) bool {
			return s.GetSessionId() == session && s.GetStatus() != sessionv1.DaemonSession_STATUS_STOPPING
		})
		if stopped.GetWorktree() != "" {
			a.say("its work is kept at %s, on branch %s", stopped.GetWorktree(), stopped.GetBranch())
		}
		return err
	})
}
