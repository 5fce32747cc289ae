package adapt

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/perch/perch/client"
)

// Audience says who can see the session, for the agent's own terminal.
func Audience(session *client.Session) string {
	const named = 3
	audience := session.Audience()
	switch {
	case session.Paused():
		return "paused"
	case audience == nil:
		return "offline"
	case audience.GetViewers() == 0:
		return "nobody watching"
	}
	var names []string
	for _, watcher := range audience.GetWatchers()[:min(named, len(audience.GetWatchers()))] {
		// A name is somebody else's text, and must do nothing to the terminal.
		printable := strings.Join(strings.FieldsFunc(watcher.GetSender().GetName(), func(r rune) bool { return !unicode.IsPrint(r) }), "")
		names = append(names, fmt.Sprintf("%.20s", cmp.Or(printable, "a link")))
	}
	return fmt.Sprintf("%d watching (%s)", audience.GetViewers(), strings.Join(names, ", "))
}
