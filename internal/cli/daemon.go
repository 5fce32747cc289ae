package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client/daemon"
	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func (a *app) daemonCommand() *cobra.Command {
	var (
		options         daemon.Options
		agents          []string
		spawn, protocol string
		asJSON          bool
	)
	cmd := &cobra.Command{
		Use:   "daemon --dir PATH... [flags] [-- ARGUMENT...]",
		Short: "Let your other devices start, stop and resume sessions on this machine",
		Long: `Runs sessions for your devices, in the folders that --dir names and no others.
Naming a folder trusts it: an agent runs the hooks and settings that it finds there.

What follows "--" goes to the one --agent. With --protocol it is instead a command
to offer as an agent, run as given.`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			// What comes before "--" is more folders, as from --dir ~/src/*.
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				options.Folders, args = append(options.Folders, args[:dash]...), args[dash:]
			} else {
				options.Folders, args = append(options.Folders, args...), nil
			}
			if !cmd.Flags().Changed("dir") {
				return errors.New("name a folder for sessions to start in, with --dir")
			}
			for i, folder := range options.Folders {
				options.Folders[i] = expandHome(folder)
			}
			options.Spawn = sessionv1.Daemon_Spawn(sessionv1.Daemon_Spawn_value["SPAWN_"+strings.ToUpper(strings.ReplaceAll(strings.TrimSpace(spawn), "-", "_"))])
			if options.Spawn == sessionv1.Daemon_SPAWN_UNSPECIFIED {
				return fmt.Errorf("unknown spawn mode %q; use same-dir, worktree or single", spawn)
			}
			if options.MaxSessions == 0 {
				return errors.New("--max-sessions must be at least 1")
			}
			if options.Agents, err = daemonAgents(agents, protocol, args); err != nil {
				return err
			}
			if err := a.open(); err != nil {
				return err
			}
			d, err := daemon.Open(cmd.Context(), a.client, options)
			if err != nil {
				return err
			}
			defer d.Close()
			a.sayTrusted(d.Folders(), options)
			return a.host(cmd.Context(), d, hostFlags{HostOptions: d.HostOptions(), json: asJSON})
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&options.Folders, "dir", nil, "trust this `PATH` and start sessions in it; may be repeated")
	flags.StringSliceVar(&agents, "agent", nil, "offer this `AGENT`: claude, codex, gemini, opencode or shell (default: the first four, where on PATH)")
	flags.StringVar(&protocol, "protocol", "", `offer the command after "--", which speaks this `+"`PROTOCOL`: "+protocols)
	flags.StringVar(&spawn, "spawn", "same-dir", "the `MODE`: same-dir, worktree (one for each session) or single (exit with the session)")
	flags.IntVar(&options.MaxSessions, "max-sessions", limits.DaemonSessions, "how many sessions run at once; more wait their turn")
	flags.BoolVar(&options.AllowSkipPermissions, "allow-skip-permissions", false, "let your devices switch an agent's permission checks off")
	flags.Var((*label)(&options.Name), "name", "the daemon's `NAME`, needed to run more than one here")
	flags.BoolVar(&asJSON, "json", false, `print only {"session":…,"url":…}, with no key`)
	return cmd
}

func (a *app) sayTrusted(folders []string, options daemon.Options) {
	var names []string
	for _, agent := range options.Agents {
		names = append(names, agent.Name)
	}
	a.say("trusting %s: your devices can start %s there, and an agent runs the hooks and settings that it finds",
		strings.Join(folders, ", "), strings.Join(names, ", "))
	if options.AllowSkipPermissions {
		a.say("your devices can switch permission checks off")
	}
}

// daemonGreeting takes the place of a host's link. A daemon's output tends to be
// kept in a log, where a key that starts programs must not lie.
func (a *app) daemonGreeting() string {
	if a.client.LoggedIn() {
		return `Start a session from the web app's home page, or with "perch start".`
	}
	return `Start a session with "perch start". For a phone, log in to a relay and run "perch pair".`
}
