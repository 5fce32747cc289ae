package cli

import (
	"cmp"
	"context"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A listing is one line of "ls --json".
type listing struct {
	Session string    `json:"session"`
	Title   string    `json:"title"`
	Status  string    `json:"status"`
	Online  bool      `json:"online"`
	Agent   string    `json:"agent"`
	Machine string    `json:"machine"`
	Folder  string    `json:"folder"`
	Events  uint64    `json:"events"`
	Updated time.Time `json:"updated"`
}

func (a *app) lsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "ls", Short: "List your sessions, the latest first", Args: takes(0, 0)}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each session as a line of JSON")
	return oneShot(cmd, relayTimeout, func(ctx context.Context, _ []string) error {
		if err := a.open(); err != nil {
			return err
		}
		sessions, err := a.client.Sessions(ctx)
		if err != nil {
			return err
		}
		if asJSON {
			out := tui.NewJSONPrinter(a.stdout)
			for _, session := range sessions {
				out.Value(listingOf(session))
			}
			return out.Flush()
		}
		if len(sessions) == 0 {
			a.say(`no sessions yet; "perch demo" starts one`)
			return nil
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "SESSION\tSTATUS\tUPDATED\tAGENT\tTITLE")
		for _, session := range sessions {
			row := listingOf(session)
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", tui.Line(row.Session), row.Status,
				row.Updated.Local().Format(clockFormat), tui.Line(row.Agent), tui.Line(cmp.Or(row.Title, row.Folder)))
		}
		return table.Flush()
	})
}

func listingOf(session client.SessionInfo) listing {
	state := session.State
	status := tui.Word(state.GetStatus(), "STATUS_")
	switch {
	case !session.Online && state.GetStatus() != sessionv1.State_STATUS_ENDED:
		status = "offline"
	case state == nil:
		status = "unknown"
	}
	return listing{
		Session: session.ID, Title: state.GetTitle(), Status: status, Online: session.Online,
		Agent: state.GetAgent().GetName(), Machine: state.GetMachine(), Folder: state.GetFolder(),
		Events: session.Head, Updated: session.Updated.UTC(),
	}
}
