package cli

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client/agent/shell"
)

func (a *app) demoCommand() *cobra.Command {
	var flags hostFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try Perch with a built-in shell agent",
		Long: `Hosts a real session with the built-in shell agent. Each prompt is a shell
command that asks permission, then runs as you in a scratch folder.
It needs no account, model or server.`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.open(); err != nil {
				return err
			}
			// One folder for every demo lets --continue find the last one, files and all.
			flags.Folder = filepath.Join(a.local.Home(), "demo")
			if err := os.MkdirAll(flags.Folder, 0o700); err != nil {
				return err
			}
			if !flags.Continue && flags.Resume == "" {
				flags.Title = cmp.Or(flags.Title, "Perch demo")
			}
			return a.host(cmd.Context(), shell.New(""), flags)
		},
	}
	flags.register(cmd)
	return cmd
}
