package cli

import (
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/perch/perch/internal/tui"
)

// outOfReach says why no other machine could open a link, and what to do about
// it, or nothing if one could.
func (a *app) outOfReach(link string) string {
	parsed, err := url.Parse(link)
	if err != nil {
		return ""
	}
	address, _ := netip.ParseAddr(parsed.Hostname())
	switch {
	case !address.IsLoopback() && !address.IsUnspecified() && parsed.Hostname() != "localhost":
		return ""
	case a.client.LoggedIn():
		return "The link opens on this machine only, like the relay that you are logged in to. For a phone, give that relay a --public-url and log in there."
	}
	return "The link opens on this machine only. For a phone, host with --lan or log in to a relay."
}

// forPhone returns what gets a link onto a phone, to be written to w: its QR code,
// or else the reason why that would not help.
func (a *app) forPhone(link string, w io.Writer) (code, whyNot string) {
	if whyNot = a.outOfReach(link); whyNot != "" {
		return "", whyNot
	}
	code = tui.StyleOf(w).QR(link)
	top, _, _ := strings.Cut(tui.Style{}.QR(link), "\n")
	// The lines under the code need room too.
	columns, rows := utf8.RuneCountInString(top), strings.Count(code, "\n")+2
	if width, height, known := tui.SizeOf(w); known && (width < columns || height < rows) {
		code += fmt.Sprintf("To scan the code, make this window at least %d by %d.\n", columns, rows)
	}
	return code, ""
}

// showLink prints a link alone on stdout and, for a person, says what it exposes
// and shows its QR code.
func (a *app) showLink(link, exposes string) error {
	if _, err := fmt.Fprintln(a.stdout, link); err != nil {
		return err
	}
	a.say("%s", exposes)
	if code, whyNot := a.forPhone(link, a.stderr); whyNot != "" {
		a.say("%s", whyNot)
	} else if tui.IsTerminal(a.stdout) && tui.IsTerminal(a.stderr) {
		fmt.Fprint(a.stderr, code)
	}
	return nil
}
