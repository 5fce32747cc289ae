package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A machineListing is one line of "machines --json".
type machineListing struct {
	Session     string           `json:"session"`
	Name        string           `json:"name"`
	Online      bool             `json:"online"`
	Spawn       string           `json:"spawn"`
	MaxSessions uint32           `json:"maxSessions"`
	Folders     []string         `json:"folders"`
	Agents      []string         `json:"agents"`
	Sessions    []startedListing `json:"sessions"`
}

type startedListing struct {
	Session  string `json:"session"`
	Status   string `json:"status"`
	Title    string `json:"title"`
	Folder   string `json:"folder"`
	Worktree string `json:"worktree,omitempty"`
	Problem  string `json:"problem,omitempty"`
}

func (a *app) machinesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "machines", Short: "List your daemons, and the sessions that they run or can resume", Args: takes(0, 0)}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each daemon as a line of JSON")
	return oneShot(cmd, relayTimeout, func(ctx context.Context, _ []string) error {
		sessions, err := a.sessions(ctx)
		if err != nil {
			return err
		}
		var machines []machineListing
		for _, session := range daemonsIn(sessions) {
			machines = append(machines, machineListingOf(session))
		}
		if asJSON {
			return printJSON(a.stdout, machines...)
		}
		if len(machines) == 0 {
			a.say("%v", errNoDaemon)
		}
		for _, m := range machines {
			err = errors.Join(err, m.print(a.stdout))
		}
		return err
	})
}

func (m machineListing) print(w io.Writer) error {
	presence := "offline"
	if m.Online {
		presence = "online"
	}
	heading := fmt.Sprintf("%s (%.8s) is %s: %s in %s; %s, %d at once",
		m.Name, m.Session, presence, strings.Join(m.Agents, ", "), strings.Join(m.Folders, ", "), m.Spawn, m.MaxSessions)
	var table [][]string
	for _, s := range m.Sessions {
		table = append(table, []string{"", tui.ShortID(s.Session), s.Status, s.Title, cmp.Or(s.Problem, s.Worktree, s.Folder)})
	}
	_, err := fmt.Fprintln(w, tui.Line(heading))
	return errors.Join(err, printTable(w, table))
}

func machineListingOf(session client.SessionInfo) machineListing {
	d := daemonOf(session)
	m := machineListing{
		Session: session.ID, Name: session.State.GetTitle(), Online: isUp(session), MaxSessions: d.GetMaxSessions(), Folders: d.GetFolders(),
		Spawn: strings.NewReplacer(" ", "-", "_", "-").Replace(tui.Word(d.GetSpawn(), "SPAWN_")), Sessions: []startedListing{},
	}
	for _, agent := range d.GetAgents() {
		m.Agents = append(m.Agents, agent.GetName())
	}
	for _, s := range d.GetSessions() {
		status := tui.Word(s.GetStatus(), "STATUS_")
		if !m.Online && s.GetStatus() != sessionv1.DaemonSession_STATUS_ENDED {
			status = "offline"
		}
		m.Sessions = append(m.Sessions, startedListing{s.GetSessionId(), status, s.GetTitle(), s.GetFolder(), s.GetWorktree(), s.GetProblem()})
	}
	return m
}
