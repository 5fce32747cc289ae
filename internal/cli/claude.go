package cli

import (
	"github.com/spf13/cobra"

	"github.com/perch/perch/client/agent/claude"
)

func (a *app) claudeCommand() *cobra.Command {
	return a.presetCommand(preset{
		program: "claude", name: "Claude Code", headless: claude.Headless, terminal: claude.Terminal,
		hint: "type /perch in Claude Code for this session's link",
	})
}
