package supervisor

// These say what another process is to the program, for deciding who may use a
// socket. Where the system does not tell, the answer is no.

// Contains reports whether pid is the program or one of its descendants.
func (p *Process) Contains(pid int) bool {
	// Windows keeps the ids of dead parents, so a line of them can be a circle.
	const generations = 64
	select {
	case <-p.done:
		// Its id may be another's by now.
		return false
	default:
	}
	for range generations {
		if pid <= 0 || pid == p.tree.program {
			break
		}
		pid = parentOf(pid)
	}
	return pid == p.tree.program
}

// Is reports whether pid is the agent itself, and not a command that it runs. The
// program may be only a launcher, such as a version manager's script.
func (p *Process) Is(pid int) bool {
	return p.Contains(pid) && (pid == p.tree.program || p.tree.launched(pid))
}

// IsParentOf reports whether the agent itself started pid.
func (p *Process) IsParentOf(pid int) bool { return pid > 0 && p.Is(parentOf(pid)) }
