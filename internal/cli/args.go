package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxLinkInput       = 64 << 10
	variableAnnotation = "variable"
)

// takes checks the number of arguments, and shows the usage when it is wrong.
// A negative most means no limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return fmt.Errorf("too many arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// orStdin returns the argument or, if it is "-", standard input. That keeps a
// link out of the shell's history and the process list.
func (a *app) orStdin(argument string, limit int64) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	// Windows saves text with a byte-order mark, often as UTF-16.
	decoded := transform.NewReader(a.stdin, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, limit+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read standard input: %w", err)
	case int64(len(text)) > limit:
		return "", fmt.Errorf("standard input is longer than the limit of %d KiB", limit>>10)
	}
	return strings.TrimRight(string(text), "\r\n"), nil
}

// fromVariables gives each named flag a variable: --public-url has PERCH_PUBLIC_URL.
func fromVariables(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		variable := "PERCH_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		flag := flags.Lookup(name)
		flag.Usage += " [$" + variable + "]"
		flag.Annotations = map[string][]string{variableAnnotation: {variable}}
	}
}

// applyVariables fills in the flags that the command line left out.
func applyVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[variableAnnotation] {
			if value := variableText(variable); value != "" && !flag.Changed {
				if problem := flag.Value.Set(value); problem != nil {
					err = errors.Join(err, fmt.Errorf("%s is %q: %w", variable, value, problem))
				}
				flag.Changed = true
			}
		}
	})
	return err
}

// variableText returns a variable without the newline that one made from a file has.
func variableText(name string) string { return strings.TrimSpace(os.Getenv(name)) }
