package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client/agent/claude"
)

func (a *app) claudeCommand() *cobra.Command {
	var flags hostFlags
	cmd := &cobra.Command{
		Use:                   "claude --headless [flags] [-- CLAUDE ARGUMENT...]",
		Short:                 "Host Claude Code",
		Long:                  "Hosts the Claude Code on PATH, in this folder. Prompts and approvals come from viewers.",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !flags.headless && !flags.json {
				return errors.New(`Perch does not mirror Claude Code's own terminal UI; run "perch claude --headless"`) //nolint:staticcheck // It starts with a name.
			}
			if err := a.open(); err != nil {
				return err
			}
			return a.host(cmd.Context(), claude.Headless(args), flags)
		},
	}
	flags.register(cmd)
	return cmd
}
