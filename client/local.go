package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// LocalRelay is what the relay that serves a device with no login needs to know.
type LocalRelay struct {
	// Dir is a folder for its data.
	Dir string
	// Socket is the unix socket at which this device's programs look for it.
	Socket string
	// URLFile is where it writes its public URL, before it listens on Socket.
	URLFile string
	// StopFile holds a new text after each "perch relay stop".
	StopFile string
	// earlierStop is what it held when the Client was opened.
	earlierStop string

	// User, Device and Fingerprint are the owner, whom it signs in.
	User        string
	Device      *relayv1.Sender
	Fingerprint []byte
}

// ErrRelayStopped is why a client that was already open does not start the local
// relay again.
var ErrRelayStopped = errors.New(`the local relay was stopped; "perch relay start" starts it again`)

// MayStart overrides a stop from before the Client was opened, and returns
// ErrRelayStopped after a later one.
func (l LocalRelay) MayStart() error {
	switch stop := readText(l.StopFile); stop {
	case "":
	case l.earlierStop:
		_ = os.Remove(l.StopFile) // Another client may have.
	default:
		return ErrRelayStopped
	}
	return nil
}

// readText returns a small file's text, or "" if there is none.
func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// Local describes the local relay.
func (c *Client) Local() (LocalRelay, error) {
	device, err := c.home.LocalDevice()
	if err != nil {
		return LocalRelay{}, err
	}
	account, err := c.currentAccount()
	if err != nil {
		return LocalRelay{}, err
	}
	local := LocalRelay{
		Dir: c.home.Path("local"), Socket: c.localSocket(), URLFile: c.localURLFile(), StopFile: c.localStopFile(), earlierStop: c.earlierStop,
		User: device.User, Device: device.Sender(), Fingerprint: account.Fingerprint(),
	}
	if err := os.MkdirAll(local.Dir, 0o700); err != nil {
		return LocalRelay{}, err
	}
	return local, c.makeSocketDir()
}

// localSocket is inside the state folder, unless that makes its path too long.
func (c *Client) localSocket() string {
	const longestSocketPath = 100
	path := c.home.Path("local", "relay.sock")
	if len(path) <= longestSocketPath {
		return path
	}
	sum := sha256.Sum256([]byte(path))
	return filepath.Join(os.TempDir(), fmt.Sprintf("perch-%x", sum[:8]), "relay.sock")
}

// makeSocketDir makes sure that only we can put a socket there, since whoever
// listens on it is given the device's secret. Chmod fails on another's folder.
func (c *Client) makeSocketDir() error {
	dir := filepath.Dir(c.localSocket())
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder; remove it", dir)
	}
	return os.Chmod(dir, 0o700) //nolint:gosec // A folder needs its search bit.
}

func (c *Client) localStopFile() string { return c.home.Path("local", "stopped") }

func (c *Client) localURLFile() string { return c.home.Path("local", "url") }

func (c *Client) localURL() (string, error) {
	text, err := os.ReadFile(c.localURLFile())
	return strings.TrimRight(strings.TrimSpace(string(text)), "/"), err
}

func (c *Client) ensureLocalRelay(ctx context.Context) error {
	if err := c.makeSocketDir(); err != nil {
		return err
	}
	if probe, err := new(net.Dialer).DialContext(ctx, "unix", c.localSocket()); err == nil {
		return probe.Close()
	}
	local, err := c.Local()
	if err == nil {
		err = local.MayStart()
	}
	if err != nil {
		return err
	}
	if c.options.StartLocalRelay != nil {
		return c.options.StartLocalRelay(ctx)
	}
	start := exec.CommandContext(ctx, "perch", "relay", "start")
	start.Env = append(os.Environ(), "PERCH_HOME="+string(c.home))
	if output, err := start.CombinedOutput(); err != nil {
		return fmt.Errorf("perch relay start: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
