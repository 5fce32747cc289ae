package redact

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxPhrase is how far a value with punctuation or spaces is followed.
	maxPhrase = 200
	// maxLead is how much of the text before a value is consulted.
	maxLead = 128
	// separators may start a command or a redirection.
	separators = ";&|<>"
	brackets   = "()[]{},"
)

// skipWithLetters is skip that also steps over letters beyond ASCII, and over
// one that has come only in part.
func (s *scanner) skipWithLetters(at int, is class) int {
	for {
		if at = s.skip(at, is); s.byteAt(at) < utf8.RuneSelf {
			return at
		}
		if s.open && !utf8.FullRuneInString(s.text[at:]) {
			return len(s.text)
		}
		r, size := utf8.DecodeRuneInString(s.text[at:])
		if !unicode.IsLetter(r) && !unicode.IsMark(r) {
			return at
		}
		at += size
	}
}

// lineBefore returns the end of the line that leads up to a place.
func (s *scanner) lineBefore(at int) string {
	lead := s.text[max(at-maxLead, 0):at]
	return lead[strings.LastIndexByte(lead, '\n')+1:]
}

// closer returns what ends the value that starts at a place, if it is enclosed.
// The quote in `echo "password: "; ls` opens nothing, but one in front
// of a word does, whatever stray quote came before.
func (s *scanner) closer(start int) byte {
	switch c := s.byteAt(start - 1); {
	case c == '>' && s.byteAt(start-2) != '=':
		return '<'
	case c == '"' || c == '\'':
		lead, quote := s.lineBefore(start-1), string(c)
		lead = lead[max(len(lead)-max(start-1-s.origin, 0), 0):]
		if strings.HasSuffix(lead, `\`) {
			quote = `\` + quote
		}
		if strings.Count(lead, quote)%2 == 0 || s.classes[s.byteAt(start)]&word != 0 {
			return c
		}
	}
	return 0
}

// extent returns how far a value may reach: to its closing quote, or else to
// the end of its word.
func (s *scanner) extent(start int, how setting) (end int, enclosed, settled bool) {
	limit := min(start+maxPhrase, len(s.text))
	if closer := s.closer(start); closer != 0 {
		escaped := s.byteAt(start-2) == '\\'
		for end = start; end < limit && s.text[end] != '\n'; end++ {
			if s.text[end] == closer {
				return end, true, true
			}
			if s.text[end] == '\\' && closer == '"' && !escaped {
				end++
			}
		}
		if !s.settled(start, end) {
			return 0, false, false
		}
	}
	stops := " \t\r\n\\" + quotes
	if how < quoted {
		stops += brackets
	}
	if end = limit; strings.ContainsAny(s.text[start:limit], stops) {
		end = start + strings.IndexAny(s.text[start:limit], stops)
	}
	return end, false, s.settled(start, end)
}

// pieces cuts a value at its separators, and leaves out whatever may be a
// command, its arguments or a substitution.
func (s *scanner) pieces(start, end int, enclosed bool) (secret []span) {
	text, cuts := s.text[start:end], separators
	expansions := []string{Mark, "`", "${", "$(", "<(", ">("}
	if !enclosed {
		cuts += brackets
	} else if s.byteAt(start-1) == '\'' && !strings.ContainsAny(text, " \t") {
		// Nothing expands here, and generated keys hold these by chance.
		expansions = expansions[:1]
		if strings.Contains(text, "$(") || strings.Contains(text, "`") {
			cuts += "(`"
		}
	}
	for _, expansion := range expansions {
		text, _, _ = strings.Cut(text, expansion)
	}
	for at := 0; at < len(text); at++ {
		piece := text[at:]
		if cut := strings.IndexAny(piece, cuts); cut >= 0 {
			piece = piece[:cut]
		}
		if space := strings.IndexAny(piece, " \t"); at > 0 && space >= 0 {
			piece, text = piece[:space], text[:at+space]
		}
		if piece != "" && (at == 0 || !mayBeCommand(piece, enclosed)) {
			secret = append(secret, span{start + at, start + at + len(piece)})
		}
		at += len(piece)
	}
	return secret
}

// mayBeCommand judges what follows a separator. Only what is too jumbled to be
// the name of a program, a file or another setting is part of the secret.
func mayBeCommand(piece string, enclosed bool) bool {
	afterName := strings.TrimLeft(piece, "abcdefghijklmnopqrstuvwxyz({")
	if strings.IndexByte(`/.~\`, piece[0]) >= 0 || strings.Contains(piece, "..") || strings.Contains(piece, "$IFS") || strings.HasPrefix(afterName, ",") {
		return true
	}
	name, _, _ := strings.Cut(piece, "=")
	if len(name) < len("a1b2") && len(afterName)+len(name) > len(piece) {
		name = piece
	}
	sh := shapeOf(name)
	jumbled := sh.changes >= 3 && (sh.changes*3 >= sh.length || sh.upper > 0 && sh.mixed()) || isDigit(piece[0]) && sh.length > len("2to3")
	return !jumbled && (!enclosed || sh.upper == 0)
}

// judgeWhole masks a value that goes on after its first run of value bytes,
// which ends at plainEnd. It reports whether that leaves nothing to judge.
func (s *scanner) judgeWhole(start, plainEnd int, is kind, how setting) (done bool) {
	end, enclosed, settled := s.extent(start, how)
	if !settled || end <= plainEnd {
		return !settled
	}
	if s.mayRun && (!enclosed || !s.isSurelyData(start)) {
		if cut := strings.IndexAny(s.text[start:end], separators+"() \t`"); cut >= 0 {
			end = start + cut
		}
	}
	pieces := s.pieces(start, end, enclosed)
	if len(pieces) == 0 || pieces[len(pieces)-1].end <= plainEnd {
		return false
	}
	text := strings.TrimRight(s.text[start:pieces[len(pieces)-1].end], `\`)
	if len(text) < len("secret") || isReference(text) || isTemplate(text) {
		return false
	}
	switch sh := shapeOf(text); {
	case strings.ContainsAny(text, " \t"):
		done = is == chosen && isPassphrase(text, how)
	case is == chosen:
		done = how == bare || sh.mixed() || enclosed && (sh.changes >= 3 || !strings.ContainsAny(text, brackets+`\`))
	default:
		done = sh.random() && (len(text) >= longRun || is == generated && how >= quoted && len(text) >= 8)
	}
	if done {
		for _, piece := range pieces {
			s.maskAroundEscapes(piece.start, piece.end)
		}
	}
	return done
}

// maskAroundEscapes leaves the letter of an escape such as \n.
func (s *scanner) maskAroundEscapes(start, end int) {
	for start < end {
		part, _, _ := strings.Cut(s.text[start:end], `\`)
		s.mask(start, start+len(part))
		start = s.skipAny(start+len(part)+1, "nrt", 1)
	}
}

// isTemplate reports whether a value is filled in later, as {{ vault }} and <yours>
// are, or is spelled in escapes.
func isTemplate(text string) bool {
	return strings.IndexByte(`{<[(\`, text[0]) >= 0 && !shapeOf(text).jumbled()
}

// isPassphrase tells a row of words from a message about a password, and from a
// command's arguments.
func isPassphrase(text string, how setting) bool {
	words := strings.Fields(strings.ToLower(text))
	return strings.TrimSpace(text) == text && !slices.ContainsFunc(words, func(word string) bool {
		switch strings.Trim(word, ".,:!?") {
		case "password", "passwords", "passphrase", "secret", "must", "should", "cannot", "not", "required", "invalid", "incorrect", "enter", "please", "your", "too":
			return how != bare
		}
		return strings.IndexByte("-+/~$%", word[0]) >= 0
	})
}

// isPlainWord reports whether a value that fills the rest of its line is a
// password of letters, rather than a variable or a type.
func isPlainWord(text string) bool {
	switch strings.ToLower(text) {
	case "password", "passphrase", "passwd", "secret", "string", "boolean", "number", "object", "unknown", "undefined", "required", "optional", "redacted":
		return false
	}
	sh := shapeOf(text[1:])
	return sh.upper == 0 && !strings.ContainsAny(text, "_.:=*?") && sh.digits < sh.length
}
