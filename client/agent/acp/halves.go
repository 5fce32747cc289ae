package acp

import (
	"bytes"
	"encoding/json"
	"regexp"
	"sync"
)

// endsInHalf matches a JSON string whose last escape is the first half of a
// surrogate pair.
var endsInHalf = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[^\\](?:\\\\)*(\\ud[89ab][0-9a-f]{2})"$`)
})

// halves joins the characters that an agent written in JavaScript has split
// between two chunks, each half of which JSON alone would decode as U+FFFD.
type halves struct{ held []byte }

// join decodes a chunk's JSON string, holding back a half that ends it.
func (h *halves) join(quoted json.RawMessage) (text string) {
	if len(quoted) < len(`""`) {
		return ""
	}
	joined := bytes.Join([][]byte{quoted[:1], h.held, quoted[1:]}, nil)
	h.held = nil
	if tail := joined[max(0, len(joined)-len(`\ud800"`)):]; tail[0] == '\\' {
		if at := endsInHalf().FindSubmatchIndex(joined); at != nil {
			h.held = bytes.Clone(joined[at[2]:at[3]])
			joined = append(joined[:at[2]], '"')
		}
	}
	_ = json.Unmarshal(joined, &text)
	return text
}

// rest gives up on a half whose partner never came.
func (h *halves) rest() string {
	if h.held == nil {
		return ""
	}
	h.held = nil
	return "\ufffd"
}
