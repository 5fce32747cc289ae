package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/cli/localrelay"
)

// hostFlags are the flags of every command that hosts an agent.
type hostFlags struct {
	client.HostOptions
	headless, json, lan bool
	lanAddress, sshDir  string
	// hosted gets the host, in place of a screen, if the agent has the terminal.
	hosted func(*client.Host)
}

func (f *hostFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.headless, "headless", false, "run the agent without a terminal UI of its own")
	flags.BoolFunc("outbound-only", "broadcast only: take prompts and answers only at this terminal; lasts until =false", func(value string) (err error) {
		f.OutboundOnly, err = strconv.ParseBool(value)
		f.Steerable = !f.OutboundOnly
		return err
	})
	flags.BoolVar(&f.Continue, "continue", false, "take up the latest session of this folder or its worktrees")
	flags.StringVar(&f.Resume, "resume", "", "take up this `SESSION`, or with none pick one")
	flags.StringVar(&f.SSH, "ssh", "", "run the agent on this `HOST`, through your ssh; implies --headless")
	flags.StringVar(&f.sshDir, "ssh-dir", "", "with --ssh, the `FOLDER` to work in (default: your home there)")
	flags.BoolVar(&f.NoMask, "no-mask", false, "send what looks like a secret as it is")
	flags.Var((*label)(&f.Title), "title", "the session's title")
	flags.BoolVar(&f.json, "json", false, `print only {"session":…,"url":…}, with no key; implies --headless`)
	flags.BoolVar(&f.lan, "lan", false, "let phones on this network reach the local relay")
	flags.StringVar(&f.lanAddress, "lan-address", "", "with --lan, the `IP` to serve on if the guess is wrong")
	fromVariables(flags, "lan", "lan-address")
}

// host runs an agent to its end, and ends with its status. Nothing that it
// shows or announces can hold the agent up.
func (a *app) host(ctx context.Context, agent client.Agent, flags hostFlags) (err error) {
	// A closing terminal ends the session in order. A closed pipe must not end it at all.
	ctx, stop := signal.NotifyContext(ctx, hangUp()...)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	if flags.Continue && flags.Resume != "" {
		return errors.New("give --continue for the latest session or --resume for another, not both")
	}
	if err := a.place(ctx, &flags); err != nil {
		return err
	}
	// A relay that one logs in to is on the network already.
	if flags.lan = flags.lan && !a.client.LoggedIn(); flags.lan {
		lan, err := a.openLAN(flags.lanAddress)
		if err != nil {
			return err
		}
		defer lan.Close()
	}

	screen := newHostScreen(a, flags)
	flags.OnStatus, flags.Console = screen.noteStatus, screen.ui != nil
	host, err := a.client.Host(ctx, agent, flags.HostOptions)
	if err != nil {
		return err
	}
	if screen.outboundOnly = host.OutboundOnly(); screen.outboundOnly && !flags.Attended && !flags.Console {
		a.say("the session is outbound-only, so only this machine's keyboard can prompt or approve, and this run has none; " +
			"to steer the agent, run it on a terminal without --json, or with --outbound-only=false")
	}

	var showing sync.WaitGroup
	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	if flags.Attended {
		flags.hosted(host)
	} else {
		showing.Go(func() { screen.announce(running, host.ID()) })
		showing.Go(func() { screen.follow(context.WithoutCancel(ctx), host) })
		if screen.ui != nil {
			showing.Go(func() { a.interact(running, screen.ui, host, stop) })
		}
	}
	status, err := host.Wait()
	ended()
	showing.Wait()

	if errors.Is(err, client.ErrUnsynced) {
		a.say("the relay lacks the last events; they are safe on this machine, and \"perch sync %s\" uploads them", host.ID())
	}
	if failure := without(err, client.ErrUnsynced); failure != nil {
		a.say("%v", failure)
	}
	return exitStatus(status)
}

// hangUp leaves SIGHUP ignored under nohup.
func hangUp() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{syscall.SIGTERM}
	}
	return []os.Signal{syscall.SIGHUP}
}

// without returns err less those of its joined errors that are target.
func without(err, target error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var rest []error
		for _, each := range joined.Unwrap() {
			rest = append(rest, without(each, target))
		}
		return errors.Join(rest...)
	}
	if errors.Is(err, target) {
		return nil
	}
	return err
}

func (a *app) openLAN(given string) (io.Closer, error) {
	address, err := netip.ParseAddr(strings.TrimSpace(given))
	if given == "" {
		address, err = localrelay.LANAddress()
	} else if err != nil || address.IsUnspecified() {
		err = fmt.Errorf("--lan-address is %q; want one IP address of this machine, such as 192.168.1.20", given)
	}
	if err != nil {
		return nil, err
	}
	return a.local.OpenLAN(address)
}
