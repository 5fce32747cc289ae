package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/limits"
)

func (a *app) sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send SESSION TEXT",
		Short: "Send the agent a prompt",
		Long: `Sends a prompt, and succeeds once the host has it on disk. A TEXT of "-" is read
from standard input. Put "--" before a TEXT that starts with a dash.`,
		Args: takes(2, -1),
	}
	return oneShot(cmd, hostTimeout, func(ctx context.Context, args []string) error {
		session, text := args[0], strings.Join(args[1:], " ")
		if session == "-" && text == "-" {
			return errors.New("standard input can give the session or the text, not both")
		}
		text, err := a.orStdin(text, limits.Command)
		if err != nil {
			return err
		}
		if strings.TrimSpace(text) == "" {
			return errors.New("the prompt is empty")
		}
		const fate = `the prompt may still arrive within a day, so check with "perch watch" before you send it again`
		return a.steer(ctx, cmd, session, fate, func(viewer *client.Viewer) error {
			_, err := viewer.Prompt(ctx, strings.ToValidUTF8(text, "\ufffd"))
			return err
		})
	})
}
