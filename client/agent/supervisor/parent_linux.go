package supervisor

import (
	"bytes"
	"os"
	"strconv"
)

// parentOf returns the id of a process's parent, or 0.
func parentOf(pid int) int {
	// The line reads "PID (NAME) STATE PARENT ...", and NAME may hold anything.
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(string(fields[1]))
	return parent
}
