package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const answerHelp = `REQUEST is a request's id or a prefix of one, as "perch watch" shows it. It can be
left out when just one request is open.`

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "approve SESSION [REQUEST]", Short: "Allow a request, once", Args: takes(1, 2)}
	cmd.Long = cmd.Short + ".\n" + answerHelp
	return oneShot(cmd, hostTimeout, func(ctx context.Context, args []string) error {
		return a.answer(ctx, args, sessionv1.Option_KIND_ALLOW_ONCE, "allowed", "")
	})
}

func (a *app) denyCommand() *cobra.Command {
	var message string
	cmd := &cobra.Command{Use: "deny SESSION [REQUEST]", Short: "Deny a request", Args: takes(1, 2)}
	cmd.Long = cmd.Short + ".\n" + answerHelp
	cmd.Flags().StringVar(&message, "message", "", "tell the agent why, if it takes a reason")
	return oneShot(cmd, hostTimeout, func(ctx context.Context, args []string) error {
		if !utf8.ValidString(message) {
			return errNotUTF8
		}
		return a.answer(ctx, args, sessionv1.Option_KIND_DENY, "denied", message)
	})
}

func (a *app) answer(ctx context.Context, args []string, kind sessionv1.Option_Kind, outcome, message string) error {
	const fate = `the answer may still arrive, and "perch watch" shows whether it has`
	return a.steer(ctx, args[0], fate, func(viewer *client.Viewer) error {
		request, err := pickRequest(viewer.Requests(), args[1:])
		if err != nil {
			return err
		}
		option := client.OptionOf(request, kind)
		if option == nil {
			return fmt.Errorf("request %s cannot simply be %s; answer it in a browser, or with \"perch watch\"", tui.ShortID(request.GetId()), outcome)
		}
		if _, err := viewer.Answer(ctx, request, option.GetId(), message); err != nil {
			return err
		}
		a.say("%s %s", outcome, tui.Summary(request))
		return nil
	})
}

// pickRequest returns the one open request that the optional id names. An empty
// id, as from an unset variable, names none.
func pickRequest(open []*sessionv1.Request, id []string) (*sessionv1.Request, error) {
	if len(id) > 0 {
		prefix := bareID(id[0])
		open = slices.DeleteFunc(slices.Clone(open), func(request *sessionv1.Request) bool {
			return prefix == "" || !strings.HasPrefix(request.GetId(), prefix)
		})
		if len(open) == 0 {
			return nil, fmt.Errorf(`no open request has the id %q; it may have been answered or cancelled, as "perch watch" shows`, id[0])
		}
	}
	switch len(open) {
	case 0:
		return nil, errors.New("no request is open")
	case 1:
		return open[0], nil
	}
	var list strings.Builder
	for _, request := range open {
		list.WriteString("\n  " + tui.Summary(request))
	}
	return nil, fmt.Errorf("%d requests are open; name one by its id:%s", len(open), list.String())
}
