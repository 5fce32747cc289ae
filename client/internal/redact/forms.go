package redact

import "strings"

// element examines <name>VALUE, given the place of the ">".
func (s *scanner) element(sign int) {
	start := s.nameStart(sign)
	if s.byteAt(start-1) != '<' || s.byteAt(sign+1) <= ' ' && sign+1 < len(s.text) {
		return
	}
	// Without a closing tag, it is a placeholder in a usage line.
	if is := kindOf(s.text[start:sign]); is != ordinary {
		if end, enclosed, _ := s.extent(sign+1, quoted); enclosed && s.settled(sign+1, end+1) && s.byteAt(end+1) == '/' {
			s.judge(sign+1, is, quoted)
		}
	}
}

// attachedPassword examines -pPASSWORD, which only MySQL's programs take.
func (s *scanner) attachedPassword(dash int) {
	command := s.lineBefore(dash)
	for field := range strings.FieldsSeq(command[strings.LastIndexAny(command, ";&|")+1:]) {
		if program := field[strings.LastIndexAny(field, `/("'`)+1:]; strings.HasPrefix(program, "mysql") || strings.HasPrefix(program, "mariadb") {
			if at := dash + len("-p"); !isDigit(s.byteAt(at)) || s.byteAt(s.skip(at, word)) != ':' { // as in docker's -p3306:3306
				s.named(at, chosen, bare, false)
			}
			return
		}
	}
}

// findLogins masks the passwords of a .netrc file.
func (s *scanner) findLogins() {
	const keyword = "password"
	s.examined = 0
	for at := 0; ; {
		found := strings.Index(s.text[at:], keyword[len("pass"):])
		if found < 0 {
			return
		}
		at += found + len("word")
		start := s.skipAny(at, " \t", maxPadding)
		if start == at || !strings.HasSuffix(s.text[:at], keyword) {
			continue
		}
		lead := strings.Fields(s.text[max(at-maxLead, 0):at])
		back := func(n int, want string) bool { return n < len(lead) && strings.HasSuffix(lead[len(lead)-1-n], want) }
		if back(2, "login") && (back(4, "machine") || back(3, "default")) || back(2, "machine") && strings.Contains(lead[len(lead)-2], ".") {
			s.named(start, chosen, bare, false)
		}
	}
}
