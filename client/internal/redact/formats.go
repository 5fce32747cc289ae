package redact

import "strings"

// A format is a kind of token that a prefix gives away.
type format struct {
	prefix string
	// least is the shortest body, and body what it is made of.
	least int
	body  class
	// ambiguous means that ordinary names have the prefix too, so the body must
	// look random.
	ambiguous bool
}

func formats() (all []format) {
	add := func(like format, prefixes string) {
		for like.prefix = range strings.FieldsSeq(prefixes) {
			all = append(all, like)
		}
	}
	add(format{least: 16, body: word}, `ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- glptt- sk-ant- sk-proj-
		sk_live_ sk_test_ rk_live_ rk_test_ whsec_ xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- AIza GOCSPX- pypi-AgE
		dckr_pat_ dop_v1_ doo_v1_ shpat_ shpss_ shpca_ lin_api_ glsa_ sntrys_ sntryu_ tskey- AGE-SECRET-KEY-`)
	add(format{least: 16, body: word}, "AKIA ASIA")
	add(format{least: 20, body: word, ambiguous: true}, "sk- xai- gsk_ pplx- hf_ r8_ npm_ xapp- dapi sbp_ ntn_ figd_ nfp_ PMAK- hvs. hvb.")
	add(format{least: 30, body: token, ambiguous: true}, "SG. ya29. ATATT glc_ hooks.slack.com/services/ discord.com/api/webhooks/")
	return append(all, format{prefix: jwtPrefix, least: 30, body: token})
}

// jwtPrefix is `{"` in base64.
const jwtPrefix = "eyJ"

// run examines a run of token bytes: a long one, or the last of an open text.
func (s *scanner) run(start, end int) {
	start = min(s.afterEscape(start), end)
	if start < s.key.end {
		s.keyLine(start)
	}
	if before := s.text[:start]; hasSuffixFold(before, "bearer ") {
		s.judge(start, generated, loose)
	}
	for at := start; at < end; at++ {
		s.prefixed(at, end)
		for at < end && (isLetter(s.text[at]) || isDigit(s.text[at])) {
			at++
		}
		if s.byteAt(at) == '%' {
			at += len("3D")
		}
	}
}

// prefixed examines the token, if any, whose prefix starts at a place.
func (s *scanner) prefixed(at, end int) {
	for _, f := range s.formats[s.text[at]] {
		if strings.HasPrefix(s.text[at:end], f.prefix) {
			s.token(at+len(f.prefix), f)
		}
	}
}

// afterEscape steps over the letters of a backslash escape or a spelled-out
// colour code, which are no part of the word that they touch.
func (s *scanner) afterEscape(start int) int {
	switch s.byteAt(start - 1) {
	case '\\':
		if s.text[start] == 'u' && s.skipAny(start+1, "0123456789abcdefABCDEF", 4) == start+5 {
			return start + 5
		}
		return s.skipAny(start, "nrt", 1)
	case '[', ';':
		if at := s.skipAny(start, "0123456789", 3); s.byteAt(at) == 'm' || s.byteAt(at) == 'K' {
			return at + 1
		}
	}
	return start
}

func (s *scanner) token(start int, f format) {
	if start < s.examined {
		return
	}
	end := s.skip(start, f.body)
	s.noteHuge(start, end)
	if !s.settled(start, end) {
		return
	}
	body := strings.TrimRight(s.text[start:end], ".")
	if len(body) >= f.least && (!f.ambiguous || shapeOf(body).random()) && (f.prefix != jwtPrefix || strings.Count(body, ".") >= 2) {
		s.mask(start, start+len(body))
	}
}

func (s *scanner) noteHuge(start, end int) {
	const huge = 4 << 10
	if end-start > huge {
		s.examined = end
	}
}

const (
	// keyGap is how far one line of a private key may be from the last: past line
	// numbers, a diff's marks or the headers of an encrypted key.
	keyGap = 200
	maxKey = 32 << 10
)

// armour notes the first or last line of a private key.
func (s *scanner) armour(at int) {
	if strings.HasPrefix(s.text[at:], "-----END") {
		s.key.end = min(s.key.end, at)
	} else if rest, ok := strings.CutPrefix(s.text[at:], "-----BEGIN "); ok {
		const longestLabel = 40
		label, _, _ := strings.Cut(rest[:min(len(rest), longestLabel)], "-")
		if strings.Contains(label, "PRIVATE KEY") {
			s.key = span{at, at + keyGap}
		}
	}
}

// keyLine masks base64 that follows the first line of a private key. Anything
// else there, such as a command, stays.
func (s *scanner) keyLine(start int) {
	start = s.skipAny(start, "-", 1) // as in a diff
	end := s.skip(start, base64)
	if !s.settled(start, end) {
		return
	}
	if sh := shapeOf(s.text[start:end]); sh.length >= longRun && sh.upper > 0 && (sh.changes >= 3 || sh.length >= 4*longRun) {
		s.mask(start, end)
		s.key.end = min(end+keyGap, s.key.start+maxKey)
	}
}

// fragment masks the keys in one of Perch's own links.
func (s *scanner) fragment(at int) {
	const sessionPath, secretLength = len("/s/") + 32, 22
	before := s.text[:at]
	if strings.HasSuffix(before, "/login") || strings.HasSuffix(before, "/pair") ||
		at >= sessionPath && (strings.HasPrefix(before[at-sessionPath:], "/s/") || strings.HasSuffix(before[:at-sessionPath+3], "/embed/")) {
		s.token(at+1, format{least: secretLength, body: word})
	}
}
