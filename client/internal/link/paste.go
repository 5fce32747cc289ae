package link

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Clean undoes what chat programs, mail, shells and prose do to a link, an address
// or an id: line breaks, escapes and invisible characters in it, words before it
// and punctuation around it. Words after a link stay, joined to it, since only its
// parser can tell them from the rest of a wrapped line.
func Clean(text string) string {
	text = strings.Map(func(r rune) rune {
		if r == '\\' || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, width.Fold.String(text))
	if _, target, isMarkdown := strings.Cut(text, "]("); isMarkdown {
		text = target
	}
	if text = unwrap(text); !strings.Contains(text, "#") {
		text = strings.Replace(text, "%23", "#", 1)
	}
	return trimPunctuation(strings.Join(strings.Fields(text[start(text):]), ""))
}

// unwrap joins lines, without the marks that quote them in a mail.
func unwrap(text string) string {
	var joined strings.Builder
	for line := range strings.Lines(text) {
		joined.WriteString(strings.TrimSpace(strings.TrimLeft(line, "> \t")))
	}
	return joined.String()
}

// start finds where the link begins. Words or another address that were joined
// to its host would send its secret elsewhere.
func start(text string) int {
	address, _, _ := strings.Cut(text, "#")
	for at := len(address) - len("http://"); at >= 0; at-- {
		for _, scheme := range []string{"http://", "https://"} {
			if strings.EqualFold(address[at:min(at+len(scheme), len(address))], scheme) {
				return at
			}
		}
	}
	if slash := strings.LastIndex(address, "/"); slash >= 0 {
		return max(strings.LastIndexFunc(address[:slash], unicode.IsSpace), 0)
	}
	return 0
}

// trimPunctuation spares what a secret, a path or an IPv6 address can begin or end with.
func trimPunctuation(text string) string {
	but := func(spared string) func(rune) bool {
		return func(r rune) bool {
			return (unicode.IsPunct(r) || unicode.IsSymbol(r)) && !strings.ContainsRune(spared, r)
		}
	}
	if _, inside, _ := strings.Cut(text, "["); strings.Contains(inside, ":") && strings.Contains(inside, "]") {
		return strings.TrimRightFunc(strings.TrimLeftFunc(text, but("[")), but("-_/#]"))
	}
	return strings.TrimRightFunc(strings.TrimLeftFunc(text, but("-_/#:")), but("-_/#"))
}

// split returns a pasted link's address, less any query that a tracker has added
// and any final slash, and its fragment.
func split(text string) (address, fragment string, hasFragment bool) {
	address, fragment, hasFragment = strings.Cut(Clean(text), "#")
	address, _, _ = strings.Cut(address, "?")
	return strings.TrimRight(address, "/"), fragment, hasFragment
}

// leading decodes the first size bytes of a fragment, or returns nil.
func leading(fragment string, size int) []byte {
	length := base64url.EncodedLen(size)
	if len(fragment) < length {
		return nil
	}
	raw, err := base64url.DecodeString(fragment[:length])
	if err != nil {
		return nil
	}
	return raw
}
