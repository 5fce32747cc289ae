package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui/screen"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func (a *app) resumeSessionCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "resume [SESSION]",
		Short: "Have a daemon take up one of its earlier sessions",
		Long:  "Resumes a session where it was, at the same link, and prints its id. With no SESSION,\nyou pick one. To resume one in this terminal instead, use a host's --resume.",
		Args:  takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				picked, err := a.pickEarlier(cmd.Context(), timeout)
				if err != nil {
					return err
				}
				args = []string{picked}
			}
			return within(cmd.Context(), timeout, func(ctx context.Context) error {
				daemon, session, err := a.daemonRunning(ctx, args[0])
				if err != nil {
					return err
				}
				resume := &sessionv1.ResumeSession{SessionId: session}
				return a.launch(ctx, daemon, &sessionv1.Command{Body: &sessionv1.Command_ResumeSession{ResumeSession: resume}})
			})
		},
	}
	timeoutFlag(cmd, &timeout, hostTimeout)
	return cmd
}

func (a *app) pickEarlier(ctx context.Context, timeout time.Duration) (string, error) {
	var choices []screen.Choice
	err := within(ctx, timeout, func(ctx context.Context) error {
		return a.findIn(ctx, func(sessions []client.SessionInfo) error {
			for _, d := range daemonsIn(sessions) {
				for _, s := range daemonOf(d).GetSessions() {
					if isUp(d) && s.GetStatus() == sessionv1.DaemonSession_STATUS_ENDED {
						choices = append(choices, screen.Choice{
							Session: s.GetSessionId(), Status: "ended", Title: s.GetTitle(), Folder: d.State.GetTitle() + ":" + s.GetFolder(),
						})
					}
				}
			}
			return nil
		})
	})
	if err != nil {
		return "", err
	}
	return a.pickToResume(ctx, choices, "perch machines")
}

// pickToResume shows the picker. lister is the command for those who have no terminal.
func (a *app) pickToResume(ctx context.Context, choices []screen.Choice, lister string) (string, error) {
	switch {
	case len(choices) == 0:
		return "", errors.New("there is no earlier session to resume")
	case !a.atKeyboard():
		return "", errors.New("name the session to resume; " + lister + " lists them")
	}
	session, err := screen.Pick(ctx, a.stdout, "Resume a session", choices)
	if err == nil && session == "" {
		err = exitStatus(1)
	}
	return session, err
}
