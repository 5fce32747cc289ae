package redact

import (
	"strings"

	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// suitedTo returns the Masker for a message. People approve what a request
// shows, so there a guess about where a value ends must not hide a command.
func (m *Masker) suitedTo(message proto.Message) *Masker {
	event, _ := message.(*sessionv1.Event)
	if request := event.GetRequest(); request == nil || request.GetCall().GetKind() == sessionv1.ToolCall_KIND_EDIT {
		return m
	}
	wary := *m
	wary.mayRun = true
	return &wary
}

// isSurelyData reports whether a shell would take the quoted value that starts
// at a place as one string, and not run it. In doubt, it says no.
func (s *scanner) isSurelyData(start int) bool {
	const maxCommand = 4 << 10
	if start > maxCommand {
		return false
	}
	if start <= s.origin {
		return true // It is a whole JSON string.
	}
	lead := s.text[s.origin:start]
	for word := range strings.FieldsSeq(lead) {
		switch word = word[strings.LastIndexAny(word, separators+"(/")+1:]; word {
		case "eval", "sh", "bash", "zsh", "dash", "ssh", "su", "watch", "trap", "alias", "-c", "-S":
			return false
		}
	}
	var quote byte
	for at := range len(lead) {
		switch c := lead[at]; {
		case c == '\\', c == '`', c == '\n' && quote != 0, c == '(' && quote == '"':
			return false
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			if quote = c; at == len(lead)-1 {
				return true
			}
		}
	}
	return false
}
