package redact

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// literalsOf returns the secrets in an environment, a line each.
func literalsOf(environ []string) (literals []string) {
	for _, variable := range environ {
		name, text, _ := strings.Cut(variable, "=")
		if address, err := url.Parse(strings.TrimSpace(text)); err == nil && address.Host != "" {
			text, _ = address.User.Password()
		} else if name == "OLDPWD" || kindOf(strings.ToUpper(name)) == ordinary {
			continue
		}
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); isDistinctive(line) {
				literals = append(literals, line)
			}
		}
	}
	slices.Sort(literals)
	return slices.Compact(literals)
}

// isDistinctive keeps a password such as "postgres" from masking that word everywhere.
func isDistinctive(text string) bool {
	sh := shapeOf(text)
	return (len(text) >= 12 || len(text) >= 8 && sh.lower+sh.upper < len(text) && sh.digits < len(text)) &&
		!isReference(text) && !strings.HasPrefix(text, "-----") && !strings.HasPrefix(text[1:], `:\`)
}

func (s *scanner) findLiterals() {
	for _, literal := range s.literals {
		for from := 0; ; {
			at := strings.Index(s.text[from:], literal)
			if at < 0 {
				break
			}
			from += at + len(literal)
			s.maskLiteral(from-len(literal), from)
		}
		for at := max(len(s.text)-len(literal)+1, 0); s.open && at < s.undecided; at++ {
			if s.text[at] == literal[0] && strings.HasPrefix(literal, s.text[at:]) {
				s.undecided = at
			}
		}
	}
}

// maskLiteral also covers letters beyond ASCII, since no agent chose them.
func (s *scanner) maskLiteral(start, end int) {
	s.mask(start, end)
	for at := start; at < end; at++ {
		if s.text[at] >= utf8.RuneSelf {
			s.spans = append(s.spans, span{at, at + 1})
		}
	}
}
