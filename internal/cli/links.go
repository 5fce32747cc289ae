package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/internal/tui"
)

// A linkListing is one line of "links --json".
type linkListing struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Role    string    `json:"role"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
}

func (a *app) linksCommand() *cobra.Command {
	format := listFormat[linkListing]{
		header: []string{"LINK", "ROLE", "EXPIRES", "NAME"}, none: `the session has no links; "perch share" makes one`,
		cells: func(row linkListing) []string {
			return []string{tui.ShortID(row.ID), row.Role, clock(row.Expires), row.Name}
		},
	}
	cmd := &cobra.Command{Use: "links SESSION", Short: "List the links to a session that still work", Args: takes(1, 1)}
	cmd.Flags().BoolVar(&format.asJSON, "json", false, "print each link as a line of JSON")
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) error {
		remote, err := a.resolve(ctx, args[0])
		if err != nil {
			return err
		}
		links, err := remote.Links(ctx)
		if err != nil {
			return err
		}
		rows := make([]linkListing, len(links))
		for i, link := range links {
			sender := link.GetSender()
			rows[i] = linkListing{
				ID: sender.GetId(), Name: sender.GetName(), Role: tui.Word(sender.GetRole(), "ROLE_"),
				Created: time.Unix(link.GetCreatedUnix(), 0).UTC(), Expires: time.Unix(sender.GetExpiresUnix(), 0).UTC(),
			}
		}
		return format.print(a, rows)
	})
}
