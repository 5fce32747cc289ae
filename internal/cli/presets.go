package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/acp"
	"github.com/perch/perch/client/agent/claude"
	"github.com/perch/perch/client/agent/codex"
	"github.com/perch/perch/internal/tui"
)

// A preset is an agent that has a command of its own.
type preset struct {
	program, name string
	headless      func(args []string) client.Agent
	// unchecked are the arguments that switch its permission checks off.
	unchecked []string
	// terminal is set if Perch can mirror the agent's own UI, and hint is said
	// before that starts.
	terminal func(args []string, link func(context.Context) (string, error)) client.Agent
	hint     string
}

func presets() []preset {
	return []preset{
		{
			program: "claude", name: "Claude Code", headless: claude.Headless, unchecked: []string{"--permission-mode", "bypassPermissions"},
			terminal: claude.Terminal, hint: "type /perch in Claude Code for this session's link",
		},
		{
			program: "codex", name: "Codex", headless: codex.Headless, unchecked: []string{"-c", "approval_policy=never", "-c", "sandbox_mode=danger-full-access"},
			terminal: codex.Terminal,
		},
		{program: "gemini", name: "Gemini CLI", headless: acp.Gemini, unchecked: []string{"--approval-mode", "yolo"}},
		{program: "opencode", name: "opencode", headless: acp.OpenCode},
	}
}

func (a *app) presetCommands() (commands []*cobra.Command) {
	for _, p := range presets() {
		commands = append(commands, a.presetCommand(p))
	}
	return commands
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
			if p.terminal == nil || flags.headless || flags.json || flags.SSH != "" || !a.stdinIsTerminal() || !tui.IsTerminal(a.stdout) {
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
