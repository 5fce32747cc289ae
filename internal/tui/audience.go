package tui

import (
	"fmt"
	"slices"
	"strings"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

// Audience says who is watching. It names links and devices, and counts
// their viewers only roughly, so that a large audience makes little news.
func Audience(audience *relayv1.Audience) string {
	var names []string
	for _, watcher := range audience.GetWatchers() {
		name := fmt.Sprintf("%s (%s)", Line(watcher.GetSender().GetName()), Word(watcher.GetSender().GetRole(), "ROLE_"))
		if streams := watcher.GetStreams(); streams >= 10 {
			digits := fmt.Sprint(streams)
			name += " ×" + digits[:1] + strings.Repeat("0", len(digits)-1) + "+"
		} else if streams > 1 {
			name += fmt.Sprint(" ×", streams)
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}
