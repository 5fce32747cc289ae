package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/acp"
	"github.com/perch/perch/client/agent/claude"
)

func (a *app) runCommand() *cobra.Command {
	adapters := map[string]func(argv []string) client.Agent{
		"stream-json": claude.StreamJSON,
		"acp":         acp.New,
	}
	protocols := strings.Join(slices.Sorted(maps.Keys(adapters)), " or ")
	var flags hostFlags
	var protocol string
	cmd := &cobra.Command{
		Use:                   "run [flags] -- COMMAND [ARGUMENT...]",
		Short:                 "Host any headless agent that speaks a known protocol",
		Long:                  "Hosts a headless agent. COMMAND is run as given, and perch exits with its status.",
		DisableFlagsInUseLine: true,
		Args:                  takes(1, -1),
		RunE: func(cmd *cobra.Command, argv []string) error {
			adapter, known := adapters[strings.ToLower(protocol)]
			if !known {
				return fmt.Errorf("unknown protocol %q; use %s", protocol, protocols)
			}
			if err := a.open(); err != nil {
				return err
			}
			return a.host(cmd.Context(), adapter(argv), flags)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&protocol, "protocol", "stream-json", "what COMMAND speaks: "+protocols)
	cmd.Flags().SetInterspersed(false)
	return cmd
}
