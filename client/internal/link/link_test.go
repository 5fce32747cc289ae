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

// pastes returns a link as mail, chat, shells and prose hand it back.
func pastes(clean string) []string {
	late := len(clean) - 10
	all := []string{
		clean[:late] + "\n  " + clean[late:], clean[:14] + "\r\n" + clean[14:late] + " " + clean[late:], "> " + clean[:late] + "\r\n> " + clean[late:],
		clean[:30] + "\u200b" + clean[30:late] + "\u00ad" + clean[late:], "[" + clean[:late] + "…](" + clean + ")", "<" + clean + "|the session>",
		strings.Replace(clean, "https://relay", "HTTPS://Relay", 1), strings.Replace(clean, ".com", ".com:443", 1),
		strings.TrimPrefix(clean, "https://"), "see example.org/faq and " + strings.TrimPrefix(clean, "https://"),
		strings.Replace(clean, "#", "?utm_source=chat#", 1), strings.Replace(clean, "#", "/#", 1), strings.Replace(clean, "#", "%23", 1),
		strings.NewReplacer("#", `\#`, "_", `\_`).Replace(clean),
	}
	for _, around := range []string{
		"@", " @\r\n", "\ufeff@\r\n", "\u00a0@\u3000", "\u202a@\u202c", "<@>", `"@".`, "'@'", "“@”", "‘@’", "„@“", "« @ »", "「@」。", "（@）", "(@),", "[@]",
		"`@`", "**@**", "_@_", "@.", "@?", "@:", "@…", "@؟", "@।", "[here](@)", "Here it is: @", "Open @ and have a look.", "请打开@，谢谢",
		"Unlike https://example.org/faq, @ works", "perch watch @\n",
	} {
		all = append(all, strings.Replace(around, "@", clean, 1))
	}
	return all
}

func TestALinkSurvivesPasting(t *testing.T) {
	steering, view := newLink(), newLink()
	view.Control = nil
	for _, clean := range []string{steering.String(), view.String()} {
		for _, pasted := range append(pastes(clean), strings.Replace(clean, "perch/s/", "perch/embed/", 1)) {
			if got, err := link.ParseSession(pasted); err != nil || got.String() != clean {
				t.Errorf("%q gave %v, %v", pasted, got, err)
			}
		}
	}
}

func TestLoginAndPairingLinksSurvivePasting(t *testing.T) {
	const relay, secret = "https://relay.example.com/tools(beta)", "-_abcdefghijklmnopqr_w"
	for path, parse := range map[string]func(string) (string, string, error){"/login#": link.ParseLogin, "/pair#": link.ParsePairing} {
		for _, pasted := range pastes(relay + path + secret) {
			if gotRelay, gotSecret, err := parse(pasted); gotRelay != relay || gotSecret != secret || link.IsPairing(pasted) != (path == "/pair#") {
				t.Errorf("%q gave %q, %q, %v", pasted, gotRelay, gotSecret, err)
			}
			if code, err := link.ParseCode(pasted); code != secret {
				t.Errorf("%q gave the code %q, %v", pasted, code, err)
			}
		}
	}
	if code, err := link.ParseCode(" “" + secret + "”\r\n"); code != secret {
		t.Errorf("a code alone gave %q, %v", code, err)
	}
}

func TestALinkOfTheOtherKindSaysWhereItGoes(t *testing.T) {
	if _, err := link.ParseSession(link.Pairing("https://relay.example.com", ids.NewSecret())); err == nil || !strings.Contains(err.Error(), "perch login") {
		t.Errorf("a pairing link as a session gave %v", err)
	}
	if _, _, err := link.ParseLogin(newLink().String()); err == nil || !strings.Contains(err.Error(), "perch watch") {
		t.Errorf("a session link as a login gave %v", err)
	}
}

func TestAnIDSurvivesPasting(t *testing.T) {
	for _, pasted := range []string{" ab2c\r\n", "“ab2c”.", "(ab2c)", "[ab2c]", "ab2c:", "`ab2c`", "ａｂ２ｃ", "\ufeffab2c…"} {
		if got := link.Clean(pasted); got != "ab2c" {
			t.Errorf("%q gave %q", pasted, got)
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
		"LocalHost:8080/":                  "http://localhost:8080",
		"<[::1]>.":                         "http://[::1]",
		"“Relay.Example.com.:443//”":       "https://relay.example.com",
		"http://relay.example.com:443":     "http://relay.example.com:443",
		"https://Bücher.example/工具/":       "https://xn--bcher-kva.example/%E5%B7%A5%E5%85%B7",
		"http://perch_relay_1:7420":        "http://perch_relay_1:7420",
		"relay.example.com/a%23b#c":        "",
		":7420":                            "",
		"relay.example.com:port":           "",
		"ftp://relay.example.com":          "",
		"https://user:pw@example.com":      "",
		"":                                 "",
	} {
		if got, err := link.ParseRelay(typed); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", typed, got, err, want)
		}
	}
}

// FuzzLinks checks that whatever parses has a clean form that parses to the same.
func FuzzLinks(f *testing.F) {
	for _, clean := range []string{newLink().String(), "http://[::1]:7420/login#" + ids.NewSecret()} {
		for _, pasted := range pastes(clean) {
			f.Add(pasted)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := link.ParseSession(text); err == nil {
			if again, err := link.ParseSession(got.String()); err != nil || again.String() != got.String() {
				t.Errorf("the session %v gave %v, %v", got, again, err)
			}
		}
		if relay, secret, err := link.ParseLogin(text); err == nil {
			if again, same, err := link.ParsePairing(link.Pairing(relay, secret)); again != relay || same != secret {
				t.Errorf("the login %q, %q gave %q, %q, %v", relay, secret, again, same, err)
			}
		}
		if relay, err := link.ParseRelay(text); err == nil {
			if again, err := link.ParseRelay(relay + "/"); again != relay {
				t.Errorf("the relay %q gave %q, %v", relay, again, err)
			}
		}
	})
}
