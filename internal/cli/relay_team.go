package cli

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perch/perch/internal/tui"
	"github.com/perch/perch/relay"
)

func (f *nodeFlags) registerTeam(flags *pflag.FlagSet) {
	flags.StringVar(&f.OIDC.Issuer, "oidc-issuer", "", "sign people in through the OpenID Connect provider at this `URL`")
	flags.StringVar(&f.OIDC.ClientID, "oidc-client-id", "", "the relay's client `ID` there; its secret goes in PERCH_OIDC_CLIENT_SECRET")
	flags.StringSliceVar(&f.OIDC.Domains, "oidc-domain", nil, "admit email addresses in this `DOMAIN`")
	flags.StringSliceVar(&f.OIDC.Groups, "oidc-group", nil, "admit members of this `GROUP`")
	flags.BoolVar(&f.OIDC.Everyone, "oidc-everyone", false, "admit everyone whom the provider signs in")
	durationFlag(flags, &f.OIDC.SignInEvery, "sign-in-every", relay.DefaultSignInEvery, "how long a single sign-on lasts")
	flags.StringSliceVar(&f.PushServices, "push-service", nil, "a further `ORIGIN` to send Web Push to")
	flags.IntVar(&f.MaxSessions, "max-sessions", relay.DefaultMaxSessions, "how many sessions each user may have")
	flags.Var((*size)(&f.MaxStorage), "max-storage", "how much is kept for each user (default 1GiB, or twice --retention-size)")
	flags.Lookup("max-storage").DefValue = ""
	fromVariables(flags, "oidc-issuer", "oidc-client-id", "oidc-domain", "oidc-group", "oidc-everyone", "sign-in-every", "push-service", "max-sessions", "max-storage")
}

// readSecrets takes from the environment what a flag would show to other users.
func readSecrets(config *relay.Config) (err error) {
	config.OIDC.ClientSecret = variableText("PERCH_OIDC_CLIENT_SECRET")
	for text := range strings.SplitSeq(variableText("PERCH_OLD_SIGNING_KEYS"), ",") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		key, err := relay.ParseSigningKey(text)
		if err != nil {
			return fmt.Errorf("PERCH_OLD_SIGNING_KEYS: %w", err)
		}
		config.OldSigningKeys = append(config.OldSigningKeys, key)
	}
	if text := variableText("PERCH_SIGNING_KEY"); text != "" {
		config.SigningKey, err = relay.ParseSigningKey(text)
	}
	return err
}

// operatorCommand completes a command that takes a node's settings.
func (a *app) operatorCommand(cmd *cobra.Command, run func(context.Context, relay.Config, []string) error) *cobra.Command {
	var flags nodeFlags
	flags.register(cmd)
	return oneShot(cmd, relayTimeout, func(ctx context.Context, args []string) error {
		config, err := a.nodeConfig(&flags)
		if err != nil {
			return err
		}
		return run(ctx, config, args)
	})
}

func (a *app) usersCommand() *cobra.Command {
	list := a.operatorCommand(&cobra.Command{
		Use:   "users",
		Short: "List a relay's users",
		Long:  "Lists a relay's users. Give it the node's settings; the node may be running.",
		Args:  cobra.NoArgs,
	}, func(ctx context.Context, config relay.Config, _ []string) error {
		users, err := relay.Users(ctx, config)
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "USER\tDEVICES\tLAST SIGN-ON")
		for _, user := range users {
			last := "invited"
			if !user.SignedIn.IsZero() {
				last = user.SignedIn.Local().Format(time.DateTime)
			}
			fmt.Fprintf(table, "%s\t%d\t%s\n", tui.Text(user.Name), user.Devices, last)
		}
		return table.Flush()
	})
	list.AddCommand(a.operatorCommand(&cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a user, with their devices, links and sessions",
		Args:  takes(1, 1),
	}, func(ctx context.Context, config relay.Config, args []string) error {
		return relay.RemoveUser(ctx, config, args[0])
	}))
	return list
}
