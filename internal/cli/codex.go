package cli

import (
	"github.com/spf13/cobra"

	"github.com/perch/perch/client/agent/codex"
)

func (a *app) codexCommand() *cobra.Command {
	return a.presetCommand(preset{program: "codex", name: "Codex", headless: codex.Headless, terminal: codex.Terminal})
}
