// Package redact masks what looks like a secret.
//
// A mask covers only token characters. Spaces, quotes, separators and
// substitutions always stay, so a masked command keeps its shape. The prefix that
// names a token's kind stays too.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Mark stands where a secret was.
const Mark = "[masked]"

// A Masker masks secrets. It is safe for concurrent use. A nil Masker masks nothing.
type Masker struct {
	classes  [256]class
	formats  [256][]format // by their first byte
	literals []string
	// mayRun means that the text may be a command that awaits approval.
	mayRun bool
}

// New returns a Masker that also knows the values of the secret-looking
// variables in environ, which has the form of os.Environ.
func New(environ []string) *Masker {
	m := &Masker{literals: literalsOf(environ)}
	for c := range m.classes {
		m.classes[c] = classOf(byte(c))
	}
	for _, f := range formats() {
		m.formats[f.prefix[0]] = append(m.formats[f.prefix[0]], f)
	}
	return m
}

// Text returns text with its secrets masked.
func (m *Masker) Text(text string) string {
	if m == nil {
		return text
	}
	s := m.newScanner(text, false)
	s.scan()
	return s.render(0, len(s.text)) + s.raw[s.rawAt(len(s.text)):]
}

// A span is a secret's place in a text.
type span struct{ start, end int }

// merged orders spans, and joins those that touch.
func merged(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	joined := spans[:0]
	for _, next := range spans {
		if last := len(joined) - 1; last >= 0 && next.start <= joined[last].end {
			joined[last].end = max(joined[last].end, next.end)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// render returns a part of the scanned text, masked and with its colour codes.
func (s *scanner) render(from, to int) string {
	if len(s.spans) == 0 {
		return s.raw[s.rawAt(from):s.rawAt(to)]
	}
	var out strings.Builder
	for _, secret := range s.spans {
		if start, end := max(secret.start, from), min(secret.end, to); start < end {
			out.WriteString(s.raw[s.rawAt(from):s.rawAt(start)])
			s.writeCodes(&out, start, start+1)
			out.WriteString(Mark)
			s.writeCodes(&out, start+1, end)
			from = end
		}
	}
	return out.String() + s.raw[s.rawAt(from):s.rawAt(to)]
}
