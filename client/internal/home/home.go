// Package home is the state folder: account keys, credentials and journals.
package home

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// A Home is the path of a state folder.
type Home string

// Open returns the state folder at dir, or at the default place if dir is
// empty, and makes it if need be.
func Open(dir string) (Home, error) {
	dir = cmp.Or(dir, os.Getenv("PERCH_HOME"))
	if dir == "" {
		state, err := platformStateDir()
		if err != nil {
			return "", fmt.Errorf("no state folder: %w; set PERCH_HOME", err)
		}
		dir = filepath.Join(state, "perch")
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = os.Chmod(dir, 0o700) //nolint:gosec // A folder needs its search bit.
	}
	if err != nil {
		return "", fmt.Errorf("cannot use the state folder: %w; set PERCH_HOME to a folder of your own", err)
	}
	return Home(dir), nil
}

func platformStateDir() (string, error) {
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir()
	case "darwin":
		return os.UserConfigDir()
	}
	if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserHomeDir()
	return filepath.Join(dir, ".local", "state"), err
}

// Path returns a path inside the folder.
func (h Home) Path(parts ...string) string {
	return filepath.Join(append([]string{string(h)}, parts...)...)
}

// Keys returns the account keys, the current one first, and makes one on first use.
func (h Home) Keys() ([]seal.Account, error) {
	path := h.Path("keys.json")
	keys, err := readOrCreate(path, func() []seal.Account { return []seal.Account{seal.NewAccount()} })
	if err == nil && len(keys) == 0 {
		err = fmt.Errorf("%s holds no key; restore it from a backup", path)
	}
	return keys, err
}

// A Device is this machine's credential at one relay.
type Device struct {
	// Relay is the relay's URL, or empty for the local relay.
	Relay  string `json:"relay,omitempty"`
	User   string `json:"user"`
	Name   string `json:"name"`
	Secret string `json:"secret"`
}

// NewDevice returns a new credential for this machine.
func NewDevice(relay string) Device {
	name := "owner"
	if me, err := user.Current(); err == nil {
		name = me.Username
	}
	machine, _ := os.Hostname()
	return Device{Relay: relay, User: name, Name: cmp.Or(machine, "device"), Secret: ids.NewSecret()}
}

// Sender returns the device as its commands name it.
func (d Device) Sender() *relayv1.Sender {
	return &relayv1.Sender{Id: ids.Credential(d.Secret), Role: relayv1.Role_ROLE_OWNER, Name: d.User + "@" + d.Name}
}

// Device returns the login if there is one, and otherwise the local device.
func (h Home) Device() (Device, error) {
	device, err := Read[Device](h.Path("login.json"))
	if errors.Is(err, os.ErrNotExist) {
		return h.LocalDevice()
	}
	return device, err
}

// LocalDevice returns the credential for the local relay, and makes it on first use.
func (h Home) LocalDevice() (Device, error) {
	return readOrCreate(h.Path("local-device.json"), func() Device { return NewDevice("") })
}

// SaveLogin makes device the login.
func (h Home) SaveLogin(device Device) error {
	own, err := h.OwnDevices()
	if id := device.Sender().GetId(); err == nil && !slices.Contains(own, id) {
		err = Write(h.Path("own-devices.json"), append(own, id))
	}
	if err != nil {
		return err
	}
	return Write(h.Path("login.json"), device)
}

// OwnDevices returns the id of every login that this folder has had. A relay goes
// on listing one that was replaced or forgotten.
func (h Home) OwnDevices() ([]string, error) {
	return ReadIfAny[[]string](h.Path("own-devices.json"))
}
