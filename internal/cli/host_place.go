package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client/agent/supervisor"
	"github.com/perch/perch/internal/tui/screen"
)

// pickOne is the value of a --resume that was given none.
const pickOne = "?"

// withBareResume gives a --resume that has no value pickOne. A flag whose value is
// declared optional would no longer take "--resume SESSION".
func withBareResume(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || cmd.Flags().Lookup("resume") == nil {
		return args
	}
	for i := 1; i < len(args) && strings.HasPrefix(args[i], "--") && args[i] != "--"; i++ {
		flag := cmd.Flags().Lookup(args[i][2:])
		if args[i] == "--resume" && (i+1 == len(args) || strings.HasPrefix(args[i+1], "--")) {
			return slices.Insert(slices.Clone(args), i+1, pickOne)
		} else if flag != nil && flag.NoOptDefVal == "" {
			i++
		}
	}
	return args
}

// place settles which session a host takes up, and on which machine.
func (a *app) place(ctx context.Context, flags *hostFlags) (err error) {
	if flags.Resume, err = a.readLink(ctx, flags.Resume); err != nil {
		return err
	}
	if flags.Resume == pickOne {
		if flags.Resume, err = a.pickJournal(ctx, flags.SSH); err != nil {
			return err
		}
	}
	switch {
	case flags.SSH != "":
		flags.Folder, err = supervisor.RemoteFolder(ctx, flags.SSH, flags.sshDir)
	case flags.sshDir != "":
		err = errors.New("--ssh-dir needs --ssh HOST")
	}
	return err
}

// pickJournal offers the sessions that this machine has hosted and is not hosting.
func (a *app) pickJournal(ctx context.Context, ssh string) (string, error) {
	const titlePatience = 2 * time.Second
	journals, err := a.client.Resumable()
	if err != nil {
		a.say("%v", err)
	}
	// Titles are the relay's to give, and resuming must work without it.
	soon, cancel := context.WithTimeout(ctx, titlePatience)
	defer cancel()
	rows, _ := a.listings(soon)
	listed := map[string]listing{}
	for _, row := range rows {
		listed[row.Session] = row
	}
	var choices []screen.Choice
	for _, journal := range journals {
		if row := listed[journal.ID]; journal.SSH == ssh && (!row.Online || row.Status == "ended") {
			choices = append(choices, screen.Choice{
				Session: journal.ID, Status: row.Status, Updated: clock(journal.Hosted), Title: row.Title, Folder: journal.Folder,
			})
		}
	}
	return a.pickToResume(ctx, choices, "perch ls")
}
