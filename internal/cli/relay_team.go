package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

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
