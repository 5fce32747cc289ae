package redact

import (
	"sort"
	"strings"
)

const escape = '\x1b'

// A code is a colour code that was taken out of a text.
type code struct {
	// at is its place in the plain text, and removed the length of all codes up
	// to and including it.
	at, removed int
}

// newScanner scans a text as a viewer shows it: without its colour codes.
func (m *Masker) newScanner(raw string, open bool) scanner {
	s := scanner{Masker: m, raw: raw, text: raw, open: open}
	if strings.IndexByte(raw, escape) < 0 {
		return s
	}
	var plain strings.Builder
	for rest := raw; rest != ""; {
		before, _, _ := strings.Cut(rest, string(escape))
		plain.WriteString(before)
		if rest = rest[len(before):]; rest == "" {
			break
		}
		length, unfinished := codeLength(rest)
		if unfinished && open {
			break
		}
		if length == 0 {
			plain.WriteByte(escape)
			rest = rest[1:]
			continue
		}
		rest = rest[length:]
		s.codes = append(s.codes, code{plain.Len(), len(raw) - len(rest) - plain.Len()})
	}
	s.text = plain.String()
	return s
}

// codeLength measures the code that a text starts with, or returns zero.
func codeLength(text string) (length int, unfinished bool) {
	const longest, plainCharset = 64, "\x1b(B"
	switch {
	case strings.HasPrefix(text, plainCharset):
		return len(plainCharset), false
	case strings.HasPrefix(plainCharset, text):
		return 0, true
	case text[1] != '[':
		return 0, false
	}
	for at := 2; at < longest; at++ {
		switch {
		case at == len(text):
			return 0, true
		case isLetter(text[at]) && text[at-1] != ';': // To a shell, a letter after ";" starts a command.
			return at + 1, false
		case !isDigit(text[at]) && strings.IndexByte(";:?", text[at]) < 0:
			return 0, false
		}
	}
	return 0, false
}

// rawAt returns where a place in the plain text is in the raw one, in front of
// any codes there.
func (s *scanner) rawAt(at int) int {
	if n := s.codesBefore(at); n > 0 {
		return at + s.codes[n-1].removed
	}
	return at
}

func (s *scanner) codesBefore(at int) int {
	return sort.Search(len(s.codes), func(i int) bool { return s.codes[i].at >= at })
}

// writeCodes writes the codes of a masked part, so that a colour that ends
// within a secret still ends.
func (s *scanner) writeCodes(out *strings.Builder, start, end int) {
	for i := s.codesBefore(start); i < len(s.codes) && s.codes[i].at < end; i++ {
		from := s.codes[i].at
		if i > 0 {
			from += s.codes[i-1].removed
		}
		out.WriteString(s.raw[from : s.codes[i].at+s.codes[i].removed])
	}
}
