package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// checked returns options with their defaults, and their folders resolved.
func checked(ctx context.Context, options Options) (_ Options, err error) {
	options.Spawn = cmp.Or(options.Spawn, sessionv1.Daemon_SPAWN_SAME_DIR)
	options.MaxSessions = cmp.Or(options.MaxSessions, limits.DaemonSessions)
	switch {
	case len(options.Folders) == 0:
		return options, errors.New("name a folder for sessions to start in, with --dir")
	case len(options.Agents) == 0:
		return options, errors.New("there is no agent to offer: install one, or name one with --agent")
	case options.MaxSessions < 1 || options.MaxSessions > limits.MostDaemonSessions:
		return options, fmt.Errorf("a daemon can run from 1 to %d sessions at once, not %d", limits.MostDaemonSessions, options.MaxSessions)
	case options.Spawn == sessionv1.Daemon_SPAWN_SINGLE:
		options.MaxSessions = 1
	}
	if err := checkName(options.Name); err != nil {
		return options, err
	}
	var folders []string
	for _, given := range options.Folders {
		folder, err := resolved(given)
		if err == nil && options.Spawn == sessionv1.Daemon_SPAWN_WORKTREE {
			_, err = planWorktree(ctx, folder)
		}
		if err != nil {
			return options, err
		}
		if !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	options.Folders = folders
	return options, nil
}

func resolved(given string) (string, error) {
	folder, err := filepath.Abs(given)
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	// An empty name is more likely an unset variable than a wish to trust this folder.
	if info, statErr := os.Stat(folder); given == "" || err != nil || statErr != nil || !info.IsDir() {
		return "", fmt.Errorf("there is no folder %q", given)
	}
	return folder, nil
}

// stillItself refuses a folder that a symlink has replaced since it was trusted.
func stillItself(folder string) error {
	now, err := resolved(folder)
	if err == nil && now != folder {
		err = fmt.Errorf("%s leads elsewhere through a symlink, and is not trusted there", folder)
	}
	return err
}

// folderNamed looks a name up among the trusted folders. A command's text is
// only ever compared, never used as a path.
func (d *Daemon) folderNamed(name string) (string, error) {
	name = strings.TrimSpace(name)
	trimmed := strings.TrimRight(filepath.FromSlash(name), string(filepath.Separator))
	found := slices.DeleteFunc(d.Folders(), func(folder string) bool {
		return name != "" && name != folder && trimmed != folder && trimmed != filepath.Base(folder)
	})
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%.200q is not one of the daemon's folders: %s", name, strings.Join(d.options.Folders, ", "))
	case 1:
		return found[0], stillItself(found[0])
	}
	return "", fmt.Errorf("choose one of the daemon's folders: %s", strings.Join(found, ", "))
}

func (d *Daemon) agentNamed(name string) (Agent, error) {
	name = strings.TrimSpace(name)
	var names []string
	for _, agent := range d.options.Agents {
		if strings.EqualFold(agent.Name, name) || name == "" && len(d.options.Agents) == 1 {
			return agent, nil
		}
		names = append(names, agent.Name)
	}
	if name == "" {
		return Agent{}, fmt.Errorf("choose one of the daemon's agents: %s", strings.Join(names, ", "))
	}
	return Agent{}, fmt.Errorf("%.64q is not one of the daemon's agents: %s", name, strings.Join(names, ", "))
}

// offers returns why an earlier session is outside what this daemon was started
// with, or nil.
func (d *Daemon) offers(e *entry) error {
	if !slices.Contains(d.options.Folders, e.Folder) {
		return fmt.Errorf("%s is no longer one of the daemon's folders", e.Folder)
	}
	_, err := d.agentNamed(e.Agent)
	return err
}

// checkName passes what is safe as a file's name and as part of a branch's, and
// the empty name.
func checkName(name string) error {
	const longest = 64
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	}
	if len(name) > longest || strings.ContainsFunc(name, odd) || strings.Trim(name, ".-") != name ||
		strings.Contains(name, "..") || strings.HasSuffix(name, ".lock") {
		return fmt.Errorf("%.70q cannot be a name: use at most %d letters, digits, dashes and underscores, and start with a letter or a digit", name, longest)
	}
	return nil
}

// keepsChecks reports whether a permission mode is known to leave an agent's
// checks on. Each agent names its modes as it likes, so any other is refused.
func keepsChecks(mode string) bool {
	return slices.Contains([]string{
		"default", "ask", "plan", "build", "auto", "acceptEdits", "autoEdit", "dontAsk", "readOnly", "read-only", "workspaceWrite",
	}, mode)
}
