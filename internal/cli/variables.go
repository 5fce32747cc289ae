package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const variableAnnotation = "variable"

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
				if problem := setFromVariable(flag.Value, value); problem != nil {
					err = errors.Join(err, fmt.Errorf("%s is %q: %w", variable, value, problem))
				}
				flag.Changed = true
			}
		}
	})
	return err
}

func setFromVariable(value pflag.Value, text string) error {
	var want string
	switch value.Type() {
	case "bool":
		words := map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}
		text, want = cmp.Or(words[strings.ToLower(text)], strings.ToLower(text)), "yes or no"
	case "int":
		want = "a whole number, with no separators"
	}
	err := value.Set(text)
	if err != nil && want != "" {
		return errors.New("want " + want)
	}
	return err
}

// variableText returns a variable without what a file leaves in it: a byte-order
// mark, a newline, or the quotes that Docker's --env-file does not take off.
func variableText(name string) string {
	text := strings.TrimSpace(strings.TrimPrefix(os.Getenv(name), "\ufeff"))
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}
