package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
)

// A deviceListing is one line of "devices --json".
type deviceListing struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	This    bool      `json:"this"`
}

func (a *app) devicesCommand() *cobra.Command {
	format := listFormat[deviceListing]{header: []string{"DEVICE", "ADDED", "NAME"}, cells: func(row deviceListing) []string {
		if row.This {
			row.Name += " (this one)"
		}
		return []string{tui.ShortID(row.ID), clock(row.Created), row.Name}
	}}
	cmd := &cobra.Command{Use: "devices", Short: "List and revoke your devices", Args: takes(0, 0)}
	cmd.Flags().BoolVar(&format.asJSON, "json", false, "print each device as a line of JSON")
	return oneShot(cmd, relayTimeout, func(ctx context.Context, _ []string) error {
		account, err := a.account(ctx)
		if err != nil {
			return err
		}
		rows := make([]deviceListing, len(account.Devices))
		for i, device := range account.Devices {
			rows[i] = deviceListing{device.GetId(), device.GetName(), time.Unix(device.GetCreatedUnix(), 0).UTC(), device.GetId() == account.ThisDevice}
		}
		if !account.HasKey {
			a.say(`this machine's key is not the account's: finish "perch devices reset-key", or pair it again`)
		}
		if !account.SignInBy.IsZero() {
			a.say("%s must sign in again by %s (perch login)", account.User, clock(account.SignInBy))
		}
		return format.print(a, rows)
	})
}

func (a *app) account(ctx context.Context) (client.Account, error) {
	if err := a.open(); err != nil {
		return client.Account{}, err
	}
	return a.client.Account(ctx)
}

func (a *app) revokeDeviceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke DEVICE",
		Short: "Sign a device out, and revoke the links that it made",
		Long:  `DEVICE is a name or the start of an id. For one that is lost or stolen, use "perch devices reset-key".`,
		Args:  takes(1, 1),
	}
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) error {
		account, err := a.account(ctx)
		if err != nil {
			return err
		}
		device, err := pickHolder(account.Devices, args[0], "device", "perch devices")
		if err != nil {
			return err
		}
		if device.GetId() == account.ThisDevice {
			return errors.New(`that is this machine; "perch logout" signs it out`)
		}
		if err := a.client.RevokeDevice(ctx, device.GetId()); err != nil {
			return err
		}
		a.say(`revoked %s and its links; it still has your key, so if it is lost, run "perch devices reset-key"`, tui.Line(device.GetName()))
		return nil
	})
}

func (a *app) resetKeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset-key",
		Short: "Make a new account key, and sign every other device out",
		Long:  "New sessions use the new key. Older ones keep theirs, and stay readable on your devices.",
		Args:  takes(0, 0),
	}
	return oneShot(cmd, relayTimeout, func(ctx context.Context, _ []string) error {
		if err := a.open(); err != nil {
			return err
		}
		revoked, err := a.client.ResetKey(ctx)
		if err == nil {
			a.say(`made a new key and revoked %s; "perch pair" brings a device back. Sessions that are running or continued keep the old key`,
				count(len(revoked), "other device"))
		}
		return err
	})
}
