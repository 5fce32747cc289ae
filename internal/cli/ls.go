package cli

import (
	"cmp"
	"context"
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

const noSessions = `no sessions yet; "perch demo" starts one`

func (a *app) lsCommand() *cobra.Command {
	format := listFormat[listing]{
		header: []string{"SESSION", "STATUS", "UPDATED", "AGENT", "TITLE"}, none: noSessions,
		cells: func(row listing) []string {
			return []string{row.Session, row.Status, clock(row.Updated), row.Agent, cmp.Or(row.Title, row.Folder)}
		},
	}
	cmd := &cobra.Command{Use: "ls", Aliases: []string{"list"}, Short: "List your sessions, the latest first", Args: takes(0, 0)}
	cmd.Flags().BoolVar(&format.asJSON, "json", false, "print each session as a line of JSON")
	return oneShot(cmd, relayTimeout, func(ctx context.Context, _ []string) error {
		rows, err := a.listings(ctx)
		if err != nil {
			return err
		}
		return format.print(a, rows)
	})
}

func (a *app) listings(ctx context.Context) (rows []listing, err error) {
	sessions, err := a.sessions(ctx)
	for _, session := range sessions {
		rows = append(rows, listingOf(session))
	}
	return rows, err
}

func listingOf(session client.SessionInfo) listing {
	state := session.State
	status := tui.Word(state.GetStatus(), "STATUS_")
	switch {
	case session.Keyless:
		status = "no key"
	case !session.Online && state.GetStatus() != sessionv1.State_STATUS_ENDED:
		status = "offline"
	case state.GetPaused() && state.GetStatus() != sessionv1.State_STATUS_ENDED:
		status = "paused"
	case state == nil:
		status = "unknown"
	}
	return listing{
		Session: session.ID, Title: state.GetTitle(), Status: status, Online: session.Online,
		Agent: state.GetAgent().GetName(), Machine: state.GetMachine(), Folder: state.GetFolder(),
		Events: session.Head, Updated: session.Updated.UTC(),
	}
}
