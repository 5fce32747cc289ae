package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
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
	var asJSON bool
	cmd := &cobra.Command{Use: "links SESSION", Short: "List the links to a session that still work", Args: takes(1, 1)}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each link as a line of JSON")
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) error {
		remote, err := a.resolve(ctx, args[0])
		if err != nil {
			return err
		}
		links, err := remote.Links(ctx)
		if err != nil {
			return err
		}
		if len(links) == 0 {
			a.say(`the session has no links; "perch share" makes one`)
			return nil
		}
		rows := make([]linkListing, len(links))
		for i, link := range links {
			sender := link.GetSender()
			rows[i] = linkListing{
				ID: sender.GetId(), Name: sender.GetName(), Role: tui.Word(sender.GetRole(), "ROLE_"),
				Created: time.Unix(link.GetCreatedUnix(), 0).UTC(), Expires: time.Unix(sender.GetExpiresUnix(), 0).UTC(),
			}
		}
		return printRows(a, rows, asJSON, "LINK\tROLE\tEXPIRES\tNAME", func(row linkListing) []string {
			return []string{tui.ShortID(row.ID), row.Role, row.Expires.Local().Format(clockFormat), row.Name}
		})
	})
}

// printRows prints a table, or a line of JSON a row.
func printRows[Row any](a *app, rows []Row, asJSON bool, header string, cells func(Row) []string) error {
	if asJSON {
		out := tui.NewJSONPrinter(a.stdout)
		for _, row := range rows {
			out.Value(row)
		}
		return out.Flush()
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	for _, row := range rows {
		line := cells(row)
		for i := range line {
			line[i] = tui.Line(line[i])
		}
		fmt.Fprintln(table, strings.Join(line, "\t"))
	}
	return table.Flush()
}

// A holder is a link or a device.
type holder interface {
	GetId() string
	GetName() string
}

// pickHolder finds the one link or device with a name, or else with an id's start.
func pickHolder[H holder](all []H, given, noun, listedBy string) (none H, _ error) {
	given = strings.TrimSpace(given)
	matches := slices.DeleteFunc(slices.Clone(all), func(h H) bool { return !strings.EqualFold(h.GetName(), given) })
	// A short name that is mistyped must not match an id by chance.
	const shortestPrefix = 4
	if len(matches) == 0 && len(given) >= shortestPrefix {
		matches = slices.DeleteFunc(slices.Clone(all), func(h H) bool { return !strings.HasPrefix(h.GetId(), strings.ToLower(given)) })
	}
	switch len(matches) {
	case 0:
		return none, fmt.Errorf("no %s has the name or id %.32q; %q lists them", noun, given, listedBy)
	case 1:
		return matches[0], nil
	}
	return none, fmt.Errorf("%s match %.32q; give an id from %q", count(len(matches), noun), given, listedBy)
}
