package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/perch/perch/internal/tui"
)

// A holder is a link or a device.
type holder interface {
	GetId() string
	GetName() string
}

// pickHolder finds the one link or device with a name, or else with an id's start.
func pickHolder[H holder](all []H, given, noun, listedBy string) (none H, _ error) {
	given = strings.TrimSpace(given)
	wanted := tui.Fold(given)
	matches := slices.DeleteFunc(slices.Clone(all), func(h H) bool { return tui.Fold(h.GetName()) != wanted })
	// A short name that is mistyped must not match an id by chance.
	const shortestPrefix = 4
	if len(matches) == 0 && len(bareID(given)) >= shortestPrefix {
		matches = slices.DeleteFunc(slices.Clone(all), func(h H) bool { return !strings.HasPrefix(h.GetId(), bareID(given)) })
	}
	switch len(matches) {
	case 0:
		return none, fmt.Errorf("no %s has the name or id %.32q; %q lists them", noun, given, listedBy)
	case 1:
		return matches[0], nil
	}
	return none, fmt.Errorf("%s match %.32q; give an id from %q", count(len(matches), noun), given, listedBy)
}

// bareID returns the start of an id, without the punctuation that was copied with it.
func bareID(text string) string {
	return strings.TrimFunc(tui.Fold(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
