package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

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
	for began := time.Now(); ; time.Sleep(pause) {
		sessions, err := a.sessions(ctx)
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
	name = tui.Fold(strings.TrimSpace(name))
	err = a.findIn(ctx, func(sessions []client.SessionInfo) error {
		up := slices.DeleteFunc(daemonsIn(sessions), func(s client.SessionInfo) bool { return !isUp(s) })
		var names []string
		for _, s := range up {
			names = append(names, fmt.Sprintf("%s (%.8s)", s.State.GetTitle(), s.ID))
		}
		for _, matches := range []func(client.SessionInfo) bool{
			func(s client.SessionInfo) bool { return tui.Fold(s.State.GetTitle()) == name },
			func(s client.SessionInfo) bool { return tui.Fold(s.State.GetMachine()) == name },
			func(s client.SessionInfo) bool { return strings.HasPrefix(s.ID, name) },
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
	prefix := bareID(argument)
	if strings.Contains(argument, "/") {
		remote, err := a.resolve(ctx, argument)
		if err != nil {
			return "", "", err
		}
		prefix = remote.ID()
	}
	err = a.findIn(ctx, func(sessions []client.SessionInfo) error {
		daemons := map[string]string{}
		note := func(id, itsDaemon string) {
			if prefix != "" && strings.HasPrefix(id, prefix) {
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
