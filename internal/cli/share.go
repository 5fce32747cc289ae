package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

func (a *app) shareCommand() *cobra.Command {
	var options client.ShareOptions
	var role string
	cmd := &cobra.Command{
		Use:   "share SESSION",
		Short: "Make a link to a session",
		Long:  "Prints a link that works with no login, in a browser and as SESSION in other commands.",
		Args:  takes(1, 1),
	}
	cmd.Flags().StringVar(&role, "role", "view", "what the link allows: view, prompt or approve")
	cmd.Flags().Var((*label)(&options.Name), "name", "who the link is for, shown beside what they do")
	durationFlag(cmd.Flags(), &options.TTL, "expires", limits.LinkTTL, "how long the link works, such as 2h or 7d")
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) error {
		options.Role = relayv1.Role(relayv1.Role_value["ROLE_"+strings.ToUpper(strings.TrimSpace(role))])
		if options.Role < relayv1.Role_ROLE_VIEW || options.Role > relayv1.Role_ROLE_APPROVE {
			return fmt.Errorf("unknown role %q; use view, prompt or approve", role)
		}
		remote, err := a.resolve(ctx, args[0])
		if err != nil {
			return err
		}
		// Sharing retries for as long as it may, and works for a session that the
		// relay lacks. A first look reports both at once.
		viewer, err := remote.Watch(ctx, client.WatchOptions{Tail: 1, ViewerOnly: true})
		if err != nil {
			return err
		}
		viewer.Close()
		link, err := remote.Share(ctx, options)
		if err != nil {
			return err
		}
		return a.showLink(link.URL, exposure(link, options.Role))
	})
}

// exposure says what a link gives away.
func exposure(link client.Link, role relayv1.Role) string {
	can := "read the whole session, earlier messages and tool output included"
	switch role {
	case relayv1.Role_ROLE_PROMPT:
		can += ", and prompt and interrupt the agent"
	case relayv1.Role_ROLE_APPROVE:
		can += ", prompt the agent, and allow it to run commands on the host's machine"
	case relayv1.Role_ROLE_OWNER:
		can = "read and steer this session as you"
	}
	return fmt.Sprintf("until %s, anyone with this link can %s", clock(link.Expires), can)
}
