package link_test

import (
	"strings"
	"testing"

	"github.com/perch/perch/client/internal/link"
	"github.com/perch/perch/client/internal/seal"
	"github.com/perch/perch/internal/ids"
)

func newLink() link.Session {
	account := seal.NewAccount()
	id := account.NewSession()
	return link.Session{
		Relay: "https://relay.example.com/tools/s/perch", ID: id, Secret: ids.NewSecret(),
		Read: account.ReadKey(id), Control: account.ControlKey(id, nil),
	}
}

func TestALinkSurvivesPasting(t *testing.T) {
	clean := newLink().String()
	for _, pasted := range []string{
		clean, " " + clean + "\r\n", "<" + clean + ">", `"` + clean + `".`, "“" + clean + "”", "(" + clean + "),", "`" + clean + "`",
		"\ufeff" + clean, clean[:90] + "\n  " + clean[90:], clean[:60] + "\u200b" + clean[60:],
		strings.Replace(clean, "https://relay", "HTTPS://Relay", 1), strings.TrimPrefix(clean, "https://"),
		strings.Replace(clean, "#", "?utm_source=chat#", 1), strings.Replace(clean, "#", "/#", 1),
	} {
		if got, err := link.ParseSession(pasted); err != nil || got.String() != clean {
			t.Errorf("%q gave %v, %v", pasted, got, err)
		}
	}
}

func TestACutOrChangedLinkIsRefusedWithoutBeingRepeated(t *testing.T) {
	made := newLink()
	clean := made.String()
	for at := strings.Index(clean, "#") + 1; at < len(clean); at++ {
		other := map[bool]string{true: "B", false: "A"}[clean[at] == 'A']
		for _, bad := range []string{clean[:at], clean[:at] + other + clean[at+1:]} {
			if _, err := link.ParseSession(bad); err == nil || !strings.Contains(err.Error(), "cut off") || strings.Contains(err.Error(), made.ID) {
				t.Fatalf("%q gave %v", bad, err)
			}
		}
	}
}

func TestRelayAddresses(t *testing.T) {
	for typed, want := range map[string]string{
		"relay.example.com":                "https://relay.example.com",
		"HTTPS://Relay.Example.com/Perch/": "https://relay.example.com/Perch",
		"localhost:8080":                   "http://localhost:8080",
		"[::1]:8080/\n":                    "http://[::1]:8080",
		"http://relay.example.com":         "http://relay.example.com",
		"ftp://relay.example.com":          "",
		"https://user:pw@example.com":      "",
		"":                                 "",
	} {
		if got, err := link.ParseRelay(typed); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", typed, got, err, want)
		}
	}
}
