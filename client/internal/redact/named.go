package redact

import "strings"

// A kind is what a name says of its value.
type kind int

const (
	ordinary kind = iota
	// likely is a secret only if it looks generated.
	likely
	// generated is a token or a key.
	generated
	// chosen is a password, which may be any word.
	chosen
)

// A setting is how surely a value is a literal rather than code.
type setting int

const (
	// loose may be an expression: password = input.
	loose setting = iota
	// listed is the value of a line in YAML or a properties file, unless more follows it.
	listed
	// quoted is a string.
	quoted
	// bare is a literal as shells, .env files and URLs have them.
	bare
)

const (
	maxName    = 64
	maxPadding = 40
	quotes     = "\"'`"
)

// kindOf judges a name by its ending, and a name in capitals by any of its parts.
func kindOf(name string) kind {
	ends := func(suffixes ...string) bool {
		for _, suffix := range suffixes {
			if hasSuffixFold(name, suffix) {
				return true
			}
		}
		return false
	}
	isPart := func(suffix string) bool {
		at := len(name) - len(suffix)
		return hasSuffixFold(name, suffix) && (at == 0 || !isLetter(name[at-1]) || isUpper(name[at]) && isLower(name[at-1]))
	}
	switch {
	case ends("password", "passwd", "passphrase", "secret"), len(name) > len("pass") && (isPart("pass") || isPart("pwd")):
		return chosen
	case ends("token", "credential", "credentials", "authorization"), isPart("auth"),
		ends("secret_key_base", "secretkeybase", "client-key-data"):
		return generated
	case ends("key"):
		name = strings.TrimRight(name[:len(name)-len("key")], "_-")
		if ends("api", "access", "secret", "private", "signing", "encryption", "master", "account", "license", "auth", "app", "client", "subscription") {
			return generated
		}
		if inCapitals(name) && !ends("public", "pub") {
			return likely
		}
	case inCapitals(name) && (strings.Contains(name, "SECRET_") || strings.Contains(name, "PASSWORD_") || strings.Contains(name, "TOKEN_") ||
		strings.Contains(name, "API_KEY_")) && !namesSomethingElse(name):
		return likely
	}
	return ordinary
}

func inCapitals(name string) bool {
	for i := len(name) - 1; i >= 0; i-- {
		if isLower(name[i]) {
			return false
		}
	}
	return name != ""
}

// namesSomethingElse reports whether a name in capitals is about a secret, as
// TOKEN_URL is, rather than of one.
func namesSomethingElse(name string) bool {
	switch name[strings.LastIndexByte(name, '_')+1:] {
	case "ID", "NAME", "FILE", "PATH", "DIR", "URL", "URI", "ARN", "SOCK", "TYPE", "HOST", "USER", "USERNAME", "ENDPOINT":
		return true
	}
	return false
}

// assignment examines NAME=VALUE or NAME: VALUE, given the sign's place.
func (s *scanner) assignment(sign int) {
	end := sign
	for end > max(sign-maxPadding, 0) && strings.IndexByte(" \t\\]"+quotes, s.text[end-1]) >= 0 {
		end--
	}
	start := s.nameStart(end)
	if end-start < len("sig") && sign >= s.cookie.end {
		return
	}
	name, tight := s.text[start:end], end == sign && s.text[sign] == '='
	inQuery := tight && (s.byteAt(start-1) == '?' || s.byteAt(start-1) == '&')
	is := kindOf(name)
	switch {
	case is != ordinary:
	case tight && name == "PASS": // With a colon, it is the verdict of a test.
		is = chosen
	case !tight && hasSuffixFold(name, "cookie"):
		s.cookieHeader(start, sign)
		return
	case tight && sign < s.cookie.end, inQuery && (name == "key" || name == "sig" || hasSuffixFold(name, "signature")):
		is = likely
	default:
		return
	}
	at := s.skipAny(s.skipAny(sign+1, "=>", 1), " \t", maxPadding)
	how := loose
	if tight && at == sign+1 && (inQuery || inCapitals(name) || strings.HasPrefix(name, "-") || s.byteAt(start-1) == ';') {
		how = bare
	} else if end == sign && (tight && at == sign+1 || s.text[sign] == ':' && s.byteAt(sign+1) != '=') && is == chosen && s.startsLine(start) {
		how = listed
	}
	s.named(at, is, how, hasSuffixFold(name, "authorization"))
}

// startsLine reports whether no word leads up to a name, but for a file's name or a line's number.
func (s *scanner) startsLine(name int) bool {
	lead := strings.TrimRight(s.lineBefore(name), " \t")
	return lead == "" || !isLetter(lead[len(lead)-1])
}

func (s *scanner) nameStart(end int) int {
	start := end
	for start > max(end-maxName, 0) && s.classes[s.text[start-1]]&word != 0 {
		start--
	}
	return start
}

func (s *scanner) cookieHeader(start, sign int) {
	const maxHeader = 4 << 10
	if sign >= s.cookie.end {
		line, _, _ := strings.Cut(s.text[sign:min(sign+maxHeader, len(s.text))], "\n")
		s.cookie = span{start, sign + len(line)}
	}
}

// named examines the value at a place, which may be quoted and, in an
// Authorization header, follow a scheme.
func (s *scanner) named(at int, is kind, how setting, hasScheme bool) {
	if quote := s.skipAny(at, `\`, 3); strings.IndexByte(quotes, s.byteAt(quote)) >= 0 {
		at, how = quote+1, max(how, quoted)
	}
	if scheme := s.skip(at, word); hasScheme && scheme-at < longRun && s.byteAt(scheme) == ' ' {
		at, how = scheme+1, quoted
	}
	s.judge(at, is, how)
}

// judge masks the value at a place, unless it is code, a path or a placeholder.
func (s *scanner) judge(start int, is kind, how setting) {
	if start < s.examined {
		return
	}
	end := s.skipWithLetters(start, value)
	s.noteHuge(start, end)
	if !s.settled(start, end) || s.judgeWhole(start, end, is, how) {
		return
	}
	text := strings.TrimRight(s.text[start:end], ".:")
	next := s.byteAt(end)
	if len(text) < len("secret") || next == '(' || next == '[' || next == '{' || isReference(text) {
		return
	}
	sh := shapeOf(text)
	var secret bool
	switch {
	case is == likely:
		secret = len(text) >= longRun && sh.random()
	case how == bare:
		secret = is == chosen || len(text) >= 8 && sh.lower+sh.upper > 0
	case how == quoted && is == chosen:
		secret = next != ' ' || sh.mixed() // A sentence is a message, not a password.
	case how == quoted:
		secret = len(text) >= 8 && sh.random() || len(text) >= 12 && sh.mixed()
	case how == listed && isPlainWord(text) && len(text) == end-start && (next == 0 || next == '\n' || next == '\r'):
		secret = true
	case kindOf(text) != ordinary: // It is another variable, such as testP256PrivateKey.
	case is == chosen && !strings.Contains(text, "."):
		secret = sh.mixed() || sh.random()
	default:
		secret = len(text) >= longRun && sh.random()
	}
	if secret {
		s.mask(start, start+len(text))
	}
}

// isReference reports whether a value says where a secret is, or stands in for one.
func isReference(text string) bool {
	switch text[0] {
	case '$':
		return !shapeOf(text).jumbled()
	case '%', '*', '.', '~':
		return !shapeOf(text).random()
	case '/':
		sh := shapeOf(text)
		return sh.changes*3 < sh.length
	}
	return strings.Contains(text, "://")
}

// dash examines an option, or the armour of a key.
func (s *scanner) dash(at int) {
	rest := s.text[at:]
	switch {
	case strings.HasPrefix(rest, "-----"):
		s.armour(at)
	case s.byteAt(at-1) != ' ':
	case strings.HasPrefix(rest, "-u "), strings.HasPrefix(rest, "--user "):
		s.password(s.skipAny(at+strings.IndexByte(rest, ' ')+1, quotes, 1), " "+quotes)
	case strings.HasPrefix(rest, "-p"):
		s.attachedPassword(at)
	case strings.HasPrefix(rest, "--"):
		end := s.skip(at, word)
		if is := kindOf(s.text[at:end]); is != ordinary && s.byteAt(end) == ' ' && s.byteAt(end+1) != '-' {
			s.named(end+1, is, loose, false)
		}
	}
}

// maxUser is the longest user name that a password is looked for after.
const maxUser = 128

// password masks the second half of USER:PASSWORD.
func (s *scanner) password(start int, notInUser string) {
	user, _, found := strings.Cut(s.text[start:min(start+maxUser, len(s.text))], ":")
	if colon := start + len(user); found && !strings.ContainsAny(user, notInUser+"\n") && !isDigit(s.byteAt(start)) {
		s.judge(colon+1, chosen, bare)
	}
}

// userInfo masks the password, or the lone token, in front of a URL's host.
func (s *scanner) userInfo(start int) {
	colon, sign, end := -1, -1, start
	for ; end < len(s.text) && s.classes[s.text[end]]&value != 0 && s.text[end] != '/'; end++ {
		if s.text[end] == '@' {
			sign = end
		} else if s.text[end] == ':' && colon < 0 && sign < 0 {
			colon = end
		}
	}
	switch {
	case !s.settled(start, end), sign < 0:
	case colon < 0:
		if sign-start >= longRun && shapeOf(s.text[start:sign]).random() {
			s.mask(start, sign)
		}
	case s.text[colon+1] != '$':
		s.mask(colon+1, sign)
	}
}
