package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/perch/perch/relay"
)

// trustFlags say what a client accepts of the way to a relay.
type trustFlags struct {
	caFile         string
	allowPlaintext bool
}

func (f *trustFlags) register(flags *pflag.FlagSet) {
	flags.Var((*path)(&f.caFile), "ca", "also trust the certificate authorities in this `FILE`")
	flags.BoolVar(&f.allowPlaintext, "allow-plaintext", false, "accept an http:// relay on another machine")
	fromVariables(flags, "ca", "allow-plaintext")
}

// keepingTrust has a login remember those flags, so that they are given once.
func (a *app) keepingTrust(login *cobra.Command) *cobra.Command {
	login.PostRunE = func(*cobra.Command, []string) error { return a.client.KeepTrust() }
	return login
}

func registerNetwork(flags *pflag.FlagSet, network *relay.Network) {
	flags.Var((*path)(&network.TLSCert), "tls-cert", "serve TLS with the certificate chain in this `FILE`, reloaded when it changes")
	flags.Var((*path)(&network.TLSKey), "tls-key", "the `FILE` with the certificate's key")
	flags.StringSliceVar(&network.TrustedProxies, "trusted-proxy", nil, "believe X-Forwarded-For from this address or `RANGE`")
	fromVariables(flags, "tls-cert", "tls-key", "trusted-proxy")
}
