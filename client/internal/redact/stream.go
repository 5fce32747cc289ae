package redact

import "strings"

const (
	// lookBack covers a value and the text before it that gives it away.
	lookBack = maxPhrase + 2*maxLead
	// maxHeld is the most that a Stream holds back. No token is as long.
	maxHeld = 16 << 10
)

// A Stream masks a text that comes in pieces. It holds back whatever may turn out
// to be a secret, and nothing else. The zero value is at the start of a text.
type Stream struct {
	// text is the end of what has come. Its first released bytes are context,
	// not counting colour codes.
	text     string
	released int
	stuck    bool
}

// Next takes a piece, and returns the masked text that is now safe to show. After
// holding too much, it shows no more.
func (m *Masker) Next(st *Stream, piece string) string {
	if m == nil {
		return piece
	}
	if st.stuck {
		return ""
	}
	s := m.newScanner(st.text+piece, true)
	s.scan()
	cut := s.undecided
	for _, secret := range s.spans {
		if secret.start < cut && cut <= secret.end && cut < len(s.text) {
			cut = secret.start
		}
	}
	cut = max(cut, st.released)
	safe := s.render(st.released, cut)

	keep := max(cut-lookBack, 0)
	for _, reach := range []span{s.key, s.cookie} {
		if reach.end > keep {
			keep = min(keep, reach.start)
		}
	}
	if st.stuck = len(s.raw)-s.rawAt(cut) > maxHeld; st.stuck {
		st.text = ""
	} else {
		st.text, st.released = strings.Clone(s.raw[s.rawAt(keep):]), cut-keep
	}
	return safe
}
