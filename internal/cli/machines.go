package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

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
		if err := a.open(); err != nil {
			return err
		}
		sessions, err := a.client.Sessions(ctx)
		if err != nil {
			return err
		}
		if sessions = daemonsIn(sessions); asJSON {
			out := tui.NewJSONPrinter(a.stdout)
			for _, session := range sessions {
				out.Value(machineListingOf(session))
			}
			return out.Flush()
		}
		if len(sessions) == 0 {
			a.say("%v", errNoDaemon)
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		for _, session := range sessions {
			m, presence := machineListingOf(session), "offline"
			if m.Online {
				presence = "online"
			}
			fmt.Fprintln(table, tui.Line(fmt.Sprintf("%s (%.8s) is %s: %s in %s; %s, %d at once",
				m.Name, m.Session, presence, strings.Join(m.Agents, ", "), strings.Join(m.Folders, ", "), m.Spawn, m.MaxSessions)))
			for _, s := range m.Sessions {
				fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", tui.ShortID(s.Session), s.Status, tui.Line(s.Title), tui.Line(cmp.Or(s.Problem, s.Worktree, s.Folder)))
			}
		}
		return table.Flush()
	})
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

var errNoDaemon = errors.New(`no daemon is online; run "perch daemon --dir PATH" on the machine that has the project`)

func daemonOf(session client.SessionInfo) *sessionv1.Daemon {
	return session.State.GetAgent().GetDaemon()
}

func daemonsIn(sessions []client.SessionInfo) []client.SessionInfo {
	return slices.DeleteFunc(slices.Clone(sessions), func(s client.SessionInfo) bool { return daemonOf(s) == nil })
}

func isUp(session client.SessionInfo) bool {
	return session.Online && session.State.GetStatus() != sessionv1.State_STATUS_ENDED
}

// findIn lists the sessions until find succeeds, for a little while: a daemon that
// has only just been started may still be on its way to the relay.
func (a *app) findIn(ctx context.Context, find func([]client.SessionInfo) error) error {
	const onTheWay, pause = time.Second, 100 * time.Millisecond
	if err := a.open(); err != nil {
		return err
	}
	for began := time.Now(); ; time.Sleep(pause) {
		sessions, err := a.client.Sessions(ctx)
		if err != nil {
			return err
		}
		if err = find(sessions); err == nil || time.Since(began) > onTheWay {
			return err
		}
	}
}

// daemonNamed finds the online daemon with a name, a machine or an id, or the only one.
func (a *app) daemonNamed(ctx context.Context, name string) (found client.SessionInfo, err error) {
	name = strings.TrimSpace(name)
	err = a.findIn(ctx, func(sessions []client.SessionInfo) error {
		up := slices.DeleteFunc(daemonsIn(sessions), func(s client.SessionInfo) bool { return !isUp(s) })
		var names []string
		for _, s := range up {
			names = append(names, fmt.Sprintf("%s (%.8s)", s.State.GetTitle(), s.ID))
		}
		for _, matches := range []func(client.SessionInfo) bool{
			func(s client.SessionInfo) bool { return strings.EqualFold(s.State.GetTitle(), name) },
			func(s client.SessionInfo) bool { return strings.EqualFold(s.State.GetMachine(), name) },
			func(s client.SessionInfo) bool { return strings.HasPrefix(s.ID, strings.ToLower(name)) },
		} {
			if named := slices.DeleteFunc(slices.Clone(up), func(s client.SessionInfo) bool { return !matches(s) }); len(named) == 1 {
				found = named[0]
				return nil
			}
		}
		if len(up) == 0 {
			return errNoDaemon
		}
		return fmt.Errorf("choose one of the daemons that are online, with --on: %s", strings.Join(names, ", "))
	})
	return found, err
}

// daemonRunning finds a session, which may have no log yet, and its daemon.
func (a *app) daemonRunning(ctx context.Context, argument string) (daemon, session string, err error) {
	prefix, err := a.orStdin(argument, maxLinkInput)
	if err != nil {
		return "", "", err
	}
	if prefix = strings.TrimSpace(prefix); strings.Contains(prefix, "/") {
		remote, err := a.resolve(ctx, prefix)
		if err != nil {
			return "", "", err
		}
		prefix = remote.ID()
	}
	err = a.findIn(ctx, func(sessions []client.SessionInfo) error {
		daemons := map[string]string{}
		note := func(id, itsDaemon string) {
			if prefix != "" && strings.HasPrefix(id, strings.ToLower(prefix)) {
				session, daemons[id] = id, cmp.Or(itsDaemon, daemons[id])
			}
		}
		for _, s := range sessions {
			note(s.ID, s.State.GetAgent().GetDaemonSessionId())
		}
		for _, d := range slices.Backward(daemonsIn(sessions)) {
			for _, s := range daemonOf(d).GetSessions() {
				note(s.GetSessionId(), d.ID)
			}
		}
		switch daemon = daemons[session]; {
		case len(daemons) == 0:
			return fmt.Errorf("no session's id starts with %.12q; perch machines lists those that daemons run", prefix)
		case len(daemons) > 1:
			return fmt.Errorf("%d sessions start with %q; give more of the id", len(daemons), prefix)
		case daemon == "":
			return fmt.Errorf("no daemon runs session %.8s; on its own machine, Ctrl-C stops it and --resume takes it up", session)
		case !slices.ContainsFunc(sessions, func(s client.SessionInfo) bool { return s.ID == daemon && isUp(s) }):
			return fmt.Errorf("the daemon of session %.8s is offline; run \"perch daemon\" on its machine", session)
		}
		return nil
	})
	return daemon, session, err
}
