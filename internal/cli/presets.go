package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/acp"
	"github.com/perch/perch/internal/tui"
)

// A preset is an agent that has a command of its own.
type preset struct {
	program, name string
	headless      func(args []string) client.Agent
	// terminal is set if Perch can mirror the agent's own UI, and hint is said
	// before that starts.
	terminal func(args []string, link func(context.Context) (string, error)) client.Agent
	hint     string
}

func (a *app) geminiCommand() *cobra.Command {
	return a.presetCommand(preset{program: "gemini", name: "Gemini CLI", headless: acp.Gemini})
}

func (a *app) openCodeCommand() *cobra.Command {
	return a.presetCommand(preset{program: "opencode", name: "opencode", headless: acp.OpenCode})
}

func (a *app) presetCommand(p preset) *cobra.Command {
	short, how := "Host %s, headless", "Prompts and approvals come from viewers."
	if p.terminal != nil {
		short, how = "Host %s, with its own terminal UI or headless", "Its own UI keeps the terminal, and viewers\nsee and steer the same session. With --headless, or with no terminal, only they do."
	}
	var flags hostFlags
	cmd := &cobra.Command{
		Use:                   fmt.Sprintf("%s [flags] [-- %s ARGUMENT...]", p.program, strings.ToUpper(p.program)),
		Short:                 fmt.Sprintf(short, p.name),
		Long:                  fmt.Sprintf("Hosts the %s on PATH, in this folder. %s", p.name, how),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.open(); err != nil {
				return err
			}
			if p.terminal == nil || flags.headless || flags.json || flags.SSH != "" || !tui.IsTerminal(os.Stdin) || !tui.IsTerminal(os.Stdout) {
				return a.host(cmd.Context(), p.headless(args), flags)
			}
			if p.hint != "" {
				a.say("%s", p.hint)
			}
			way := &wayIn{app: a, flags: flags, hosted: make(chan *client.Host, 1)}
			flags.Attended, flags.hosted = true, func(host *client.Host) { way.hosted <- host }
			return a.host(cmd.Context(), p.terminal(args, way.text), flags)
		},
	}
	flags.register(cmd)
	return cmd
}
