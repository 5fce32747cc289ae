package claude

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/perch/perch/client/agent/internal/adapt"
)

//go:embed register.js
var module []byte

const (
	// hookArg makes the host's own executable act as the plugin's hook command,
	// so that any program which hosts Claude Code has one.
	hookArg = "perch-claude-hook"
	// permissionSeconds is how long Claude Code lets a request wait for a viewer.
	permissionSeconds = 24 * 60 * 60
)

func init() { //nolint:gochecknoinits // The hook must be diverted before the main of any program.
	if len(os.Args) == 3 && os.Args[1] == hookArg {
		relayHook(os.Args[2])
		syscall.Exit(0)
	}
}

// relayHook passes a hook's payload to the host and prints the answer. It fails
// silently, which leaves the matter to the terminal.
func relayHook(socket string) {
	if response, err := adapt.SocketClient(socket).Post("http://perch/hook", "application/json", os.Stdin); err == nil { //nolint:noctx // Claude Code ends the process.
		_, _ = io.Copy(os.Stdout, response.Body)
		_ = response.Body.Close()
	}
}

// writePlugin writes the plugin that Claude Code loads for one run.
func writePlugin(dir, socket string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	hook := func(seconds int) []object {
		return []object{{"hooks": []object{{"type": "command", "command": self, "args": []string{hookArg, socket}, "timeout": seconds}}}}
	}
	manifest, _ := json.Marshal(object{"name": pluginName, "version": "1.0.0"})
	hooks, _ := json.Marshal(object{
		"modules": []string{"./register.js"},
		"hooks":   object{"SessionStart": hook(10), "PermissionRequest": hook(permissionSeconds)},
	})
	quotedSocket, _ := json.Marshal(socket)
	for name, data := range map[string][]byte{
		".claude-plugin/plugin.json": manifest,
		"hooks/hooks.json":           hooks,
		"hooks/register.js":          bytes.Replace(module, []byte("SOCKET_PATH"), quotedSocket, 1),
	} {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
	}
	return err
}
