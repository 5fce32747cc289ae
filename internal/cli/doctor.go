package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/internal/tui"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// doctorTimeout allows for two transports that both stay silent.
const doctorTimeout = 30 * time.Second

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine's setup, and say how to mend it",
		Long: `Checks the state folder, the login, the keys and the way to the relay, and looks
for agents on PATH. It prints no secret, and exits with 1 if it finds a fault.`,
		Args: takes(0, 0),
	}
	return oneShot(cmd, doctorTimeout, func(ctx context.Context, _ []string) error {
		c := &checkup{app: a}
		c.line("ok", "perch", version())
		if err := a.open(); err != nil {
			c.fault("setup", err)
		} else {
			c.checkState()
			c.checkRelay(ctx)
		}
		c.checkAgents()
		if c.faulty {
			return exitStatus(1)
		}
		return nil
	})
}

type checkup struct {
	*app
	faulty bool
}

func (c *checkup) line(verdict, subject, finding string) {
	fmt.Fprintf(c.stdout, "%-6s %-9s %s\n", verdict, subject, tui.Text(finding))
}

func (c *checkup) fault(subject string, err error) {
	c.faulty = true
	c.line("FAULT", subject, err.Error())
}

func (c *checkup) checkState() {
	home := c.local.Home()
	if err := tryWriting(home); err != nil {
		c.fault("state", fmt.Errorf("%w; free some room, or set PERCH_HOME to a folder that you can write to", err))
	} else if journals, err := c.client.Journals(); err != nil {
		c.fault("state", err)
	} else {
		c.line("ok", "state", fmt.Sprintf("%s is writable; sessions kept there: %d", home, len(journals)))
	}
}

func tryWriting(dir string) error {
	file, err := os.CreateTemp(dir, ".doctor-*")
	if err != nil {
		return err
	}
	_, err = file.WriteString("test")
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
}

func (c *checkup) checkRelay(ctx context.Context) {
	found, err := c.client.Diagnose(ctx)
	if found.RelayURL == "" && err == nil {
		c.line("ok", "login", `none, so sessions use the local relay; "perch login" joins a team's`)
		c.line("ok", "keys", fmt.Sprintf("account keys on this device: %d", found.Keys))
		c.checkLocalRelay(ctx)
		return
	}
	if found.Proxy != "" {
		c.line("note", "proxy", found.Proxy+", from HTTPS_PROXY")
	}
	who := fmt.Sprintf("%s at %s, as the device %s", found.User, found.RelayURL, found.Device)
	switch refusal := relayv1.RefusalOf(err); {
	case found.RelayURL == "", refusal.GetAction() == relayv1.Refusal_ACTION_STOP && refusal.GetReason() != relayv1.Refusal_REASON_FORBIDDEN:
		c.fault("login", err)
	case err != nil:
		c.line("note", "login", who+"; not confirmed by the relay")
		c.fault("relay", fmt.Errorf("%w; if the address is right, check the network, any VPN and HTTPS_PROXY, then ask the relay's operator", err))
	default:
		c.line("ok", "login", who)
		c.line("ok", "relay", fmt.Sprintf("a stream reached %s by %s", found.Address, found.Transport))
		if found.KeyIsCurrent {
			c.line("ok", "keys", "this device has the account's current key")
		} else {
			c.fault("keys", errors.New(`your other devices have another account key; run "perch pair" on one, and "perch login" here with its link`))
		}
	}
}

func (c *checkup) checkLocalRelay(ctx context.Context) {
	err := c.local.Start(ctx)
	if err == nil {
		_, err = c.client.Sessions(ctx)
	}
	if err != nil {
		c.fault("relay", err)
		return
	}
	c.line("ok", "relay", "the local relay answers on its socket, and serves links at "+c.local.URL())
}

// checkAgents finds no fault, since any one agent is enough and a viewer needs none.
func (c *checkup) checkAgents() {
	for _, p := range presets() {
		if path, err := exec.LookPath(p.program); err == nil {
			c.line("ok", p.program, path)
		} else {
			c.line("note", p.program, fmt.Sprintf(`not on PATH; install it to use "perch %s"`, p.program))
		}
	}
}
