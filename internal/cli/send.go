package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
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
		if strings.TrimSpace(text) == "" {
			return errors.New("the prompt is empty")
		}
		const fate = `the prompt may still arrive within a day, so check with "perch watch" before you send it again`
		return a.steer(ctx, session, fate, func(viewer *client.Viewer) error {
			_, err := viewer.Prompt(ctx, text)
			return err
		})
	})
}
