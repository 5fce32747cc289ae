package cli

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/shell"
	"github.com/perch/perch/client/daemon"
)

const shellAgent = "shell"

// daemonAgents returns the agents that the flags name, or else those on PATH.
func daemonAgents(names []string, protocol string, args []string) (agents []daemon.Agent, _ error) {
	known := map[string]preset{shellAgent: {headless: func([]string) client.Agent { return shell.New("") }}}
	for _, p := range presets() {
		known[p.program] = p
	}
	all := slices.Sorted(maps.Keys(known))
	switch {
	case protocol != "":
		custom, err := customAgent(protocol, args)
		if err != nil {
			return nil, err
		}
		agents, args = append(agents, custom), nil
	case len(args) > 0 && len(names) != 1:
		return nil, errors.New(`what follows "--" needs one --agent to go to, or a --protocol if it is a command`)
	case len(names) == 0:
		names = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == shellAgent || !onPath(name) })
	}
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		kind, ok := known[name]
		switch {
		case !ok:
			return nil, fmt.Errorf("unknown agent %q; use %s, or --protocol for another", name, strings.Join(all, ", "))
		case name != shellAgent && !onPath(name):
			return nil, fmt.Errorf("%s was not found: install it, or add its folder to PATH", name)
		case slices.ContainsFunc(agents, func(agent daemon.Agent) bool { return agent.Name == name }):
			continue
		}
		agent := daemon.Agent{Name: name, New: func() client.Agent { return kind.headless(args) }}
		if kind.unchecked != nil {
			agent.NewUnchecked = func() client.Agent { return kind.headless(slices.Concat(args, kind.unchecked)) }
		}
		agents = append(agents, agent)
	}
	return agents, nil
}

func customAgent(protocol string, argv []string) (daemon.Agent, error) {
	adapter, err := adapterFor(protocol)
	switch {
	case err != nil:
		return daemon.Agent{}, err
	case len(argv) == 0:
		return daemon.Agent{}, errors.New(`--protocol needs a command after "--"`)
	case !onPath(argv[0]):
		return daemon.Agent{}, fmt.Errorf("%s was not found, or cannot be run: check the path", argv[0])
	}
	return daemon.Agent{Name: filepath.Base(argv[0]), New: func() client.Agent { return adapter(argv) }}, nil
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
