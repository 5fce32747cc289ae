package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

func (a *app) unshareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unshare SESSION [LINK]",
		Short: "Revoke a link, or all of a session's links",
		Long: `Revokes one link: give the link itself, or the session and the link's name or id
from "perch links". Given only a session's id, revokes all its links, the one that
its host printed included. Pages that use them close at once.`,
		Args: takes(1, 2),
	}
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) error {
		revoked, err := a.unshare(ctx, args)
		if err != nil {
			return fmt.Errorf("the revocation failed, so take it that the links may still work: %w", err)
		}
		a.say("revoked %s", count(len(revoked), "link"))
		return nil
	})
}

func (a *app) unshare(ctx context.Context, args []string) (revoked []string, _ error) {
	remote, err := a.resolve(ctx, args[0])
	if err != nil {
		return nil, err
	}
	linkID := remote.LinkID()
	if len(args) > 1 {
		if linkID, err = a.linkNamed(ctx, remote, args[1]); err != nil {
			return nil, err
		}
	}
	return remote.Unshare(ctx, linkID)
}

func (a *app) linkNamed(ctx context.Context, remote *client.Remote, given string) (string, error) {
	if strings.Contains(given, "/s/") || strings.Contains(given, "/embed/") {
		link, err := a.client.Resolve(ctx, given)
		if err != nil {
			return "", err
		} else if link.ID() != remote.ID() {
			return "", errors.New("that link is to another session")
		} else if link.LinkID() == "" {
			return "", errors.New("that link lacks the part after the #; give all of it, or its name")
		}
		return link.LinkID(), nil
	}
	links, err := remote.Links(ctx)
	if err != nil {
		return "", err
	}
	senders := make([]*relayv1.Sender, len(links))
	for i, link := range links {
		senders[i] = link.GetSender()
	}
	sender, err := pickHolder(senders, given, "link", "perch links")
	return sender.GetId(), err
}
