//go:build unix

package relay

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// checkOwner stops root from leaving files in a data folder that its node, under
// another account, could then not read.
func checkOwner(dataDir string) error {
	info, err := os.Stat(filepath.Join(dataDir, "accounts.db"))
	if err != nil || os.Geteuid() != 0 {
		return nil //nolint:nilerr // No node has run here, or opening the folder will say what is wrong.
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Uid != 0 {
		return fmt.Errorf("the relay in %s runs under another account, and could not read files that root writes; run this with sudo -u '#%d'", dataDir, stat.Uid)
	}
	return nil
}
