package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/acp"
	"github.com/perch/perch/client/agent/claude"
)

const protocols = "stream-json or acp"

func adapterFor(protocol string) (func(argv []string) client.Agent, error) {
	switch strings.ToLower(protocol) {
	case "stream-json":
		return claude.StreamJSON, nil
	case "acp":
		return acp.New, nil
	}
	return nil, fmt.Errorf("unknown protocol %q; use %s", protocol, protocols)
}

func (a *app) runCommand() *cobra.Command {
	var flags hostFlags
	var protocol string
	cmd := &cobra.Command{
		Use:                   "run [flags] -- COMMAND [ARGUMENT...]",
		Short:                 "Host any headless agent that speaks a known protocol",
		Long:                  "Hosts a headless agent. COMMAND is run as given, and perch exits with its status.",
		DisableFlagsInUseLine: true,
		Args:                  takes(1, -1),
		RunE: func(cmd *cobra.Command, argv []string) error {
			adapter, err := adapterFor(protocol)
			if err != nil {
				return err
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
