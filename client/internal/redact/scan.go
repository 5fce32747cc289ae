package redact

import "strings"

// A class is a set of facts about a byte.
type class uint8

const (
	// word is a letter, a digit, "_" or "-".
	word class = 1 << iota
	// token is a byte that tokens are made of.
	token
	// maskable is a byte that a mask may cover: it means nothing to a shell.
	maskable
	// value is a byte that a password may hold. It starts no command.
	value
	base64
	// trigger is a byte at which a secret may be announced.
	trigger
)

func classOf(c byte) (is class) {
	alphanumeric := isLetter(c) || isDigit(c)
	add := func(bit class, others string) {
		if alphanumeric || strings.IndexByte(others, c) >= 0 {
			is |= bit
		}
	}
	add(word, "_-")
	add(token, "_-.+/~%")
	add(maskable, "_-.+/~%=:@^")
	add(value, "_-.+/~%=:@^!#$*?")
	add(base64, "+/=")
	if strings.IndexByte(":=#->", c) >= 0 {
		is |= trigger
	}
	return is
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isLower(c byte) bool  { return c-'a' < 26 }
func isLetter(c byte) bool { return isLower(c | 0x20) }

// longRun is the length from which a run of token bytes gets a closer look.
const longRun = 16

// A scanner finds the secrets in one text.
type scanner struct {
	*Masker
	// text is raw without its codes. All places are places in text.
	raw, text string
	codes     []code
	spans     []span

	// origin is where the text proper starts, after any context.
	origin int

	// open means that more text may follow. undecided is then where a secret may
	// begin that the rest will settle.
	open      bool
	undecided int

	// key and cookie are the reach of the latest private key and Cookie header.
	key, cookie span
	// examined is the end of the last huge value, which is not searched for more
	// names. That keeps the scan linear.
	examined int
}

// scan makes one pass that does almost nothing for almost every byte.
func (s *scanner) scan() {
	text, classes, run := s.text, &s.classes, 0
	s.undecided = len(text)
	for at := range len(text) {
		is := classes[text[at]]
		run = (run + 1) * int(is&token/token)
		if run == longRun {
			s.run(at+1-run, s.skip(at, token))
		}
		if is&trigger != 0 {
			s.announced(at)
		}
	}
	if s.open && run > 0 && run < longRun {
		s.run(len(text)-run, len(text))
	}
	for _, code := range s.codes { // A change of colour may be all that sets a token apart.
		if code.at < len(text) {
			s.prefixed(code.at, len(text))
		}
	}
	s.findLogins()
	s.findLiterals()
	s.spans = merged(s.spans)
}

func (s *scanner) announced(at int) {
	switch c := s.text[at]; {
	case c == '-':
		s.dash(at)
	case c == '>':
		s.element(at)
	case c == '#':
		s.fragment(at)
	case strings.HasPrefix(s.text[at:], "://"):
		s.userInfo(at + len("://"))
	default:
		s.assignment(at)
	}
}

// skip returns the first position from at on whose byte is not of a class.
func (s *scanner) skip(at int, is class) int {
	for at < len(s.text) && s.classes[s.text[at]]&is != 0 {
		at++
	}
	return at
}

// skipAny steps over at most limit bytes that are in set.
func (s *scanner) skipAny(at int, set string, limit int) int {
	for end := min(at+limit, len(s.text)); at < end && strings.IndexByte(set, s.text[at]) >= 0; {
		at++
	}
	return at
}

// byteAt returns zero outside the text.
func (s *scanner) byteAt(at int) byte {
	if at < 0 || at >= len(s.text) {
		return 0
	}
	return s.text[at]
}

// settled reports whether a candidate is complete. If not, it is held back.
func (s *scanner) settled(start, end int) bool {
	if s.open && end >= len(s.text) {
		s.undecided = min(s.undecided, start)
		return false
	}
	return true
}

// mask covers the token characters of a secret, and leaves the rest.
func (s *scanner) mask(start, end int) {
	for start < end {
		stop := min(s.skipWithLetters(start, maskable), end)
		if stop > start {
			s.spans = append(s.spans, span{start, stop})
		}
		start = stop + 1
	}
}

// hasSuffixFold is for a suffix in lower case.
func hasSuffixFold(text, suffix string) bool {
	if len(text) < len(suffix) {
		return false
	}
	for i := 1; i <= len(suffix); i++ {
		if text[len(text)-i]|0x20 != suffix[len(suffix)-i]|0x20 {
			return false
		}
	}
	return true
}

// A shape counts what a text is made of.
type shape struct {
	lower, upper, digits int
	// changes counts the neighbours that are of two of those kinds.
	changes, length int
}

func shapeOf(text string) shape {
	sh := shape{length: len(text)}
	var last *int
	for i := range len(text) {
		var kind *int
		switch c := text[i]; {
		case isLower(c):
			kind = &sh.lower
		case isUpper(c):
			kind = &sh.upper
		case isDigit(c):
			kind = &sh.digits
		default:
			last = nil
			continue
		}
		if *kind++; last != nil && last != kind {
			sh.changes++
		}
		last = kind
	}
	return sh
}

func (sh shape) mixed() bool { return sh.digits > 0 && sh.lower+sh.upper > 0 }

// jumbled is stricter than random: no identifier changes kind this often.
func (sh shape) jumbled() bool {
	return sh.lower > 0 && sh.upper > 0 && sh.digits > 0 && sh.length >= 8 && sh.changes*2 >= sh.length
}

// random tells a generated string from words and identifiers.
func (sh shape) random() bool {
	return sh.mixed() && sh.changes >= 3 && sh.changes*6 >= sh.length || sh.changes*5 >= sh.length*2 && sh.length >= longRun
}
