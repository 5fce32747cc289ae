package relay

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/perch/perch/relay/internal/signin"
)

// tidy removes what a file, a variable or a paste puts around a value: white
// space and a byte-order mark.
func tidy(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}

func nonBlank(list []string) (kept []string) {
	for _, item := range list {
		if item = tidy(item); item != "" {
			kept = append(kept, item)
		}
	}
	return kept
}

// userName gives one spelling to a name that an operator has typed. Keyboards
// differ on how they compose accents, and sign-on lowers an address.
func userName(typed string) string {
	name := norm.NFC.String(tidy(typed))
	if strings.Contains(name, "@") {
		return signin.LowerAddress(name)
	}
	return name
}
