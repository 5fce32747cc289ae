package adapt

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"uuid"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Decode reads JSON into value, and reports whether it was JSON. A field of an
// unexpected type is left empty, and takes no other field with it.
func Decode(data []byte, value any) bool {
	err := json.Unmarshal(data, value)
	_, partial := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || partial
}

// DecodeInput is Decode for a tool's input, which the model writes. Decode takes
// "Command" for "command" and the tool does not, so a card could show one command
// while another runs. This reads only keys in lower-case ASCII, and those named.
func DecodeInput(data []byte, value any, mixedCase ...string) {
	var input any
	Decode(data, &input)
	dropLookalikes(input, mixedCase)
	exact, _ := json.Marshal(input) // What came from JSON encodes.
	Decode(exact, value)
}

func dropLookalikes(value any, mixedCase []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropLookalikes(item, mixedCase)
		}
	case map[string]any:
		for key, item := range value {
			if strings.Trim(key, "abcdefghijklmnopqrstuvwxyz_") != "" && !slices.Contains(mixedCase, key) {
				delete(value, key)
			}
			dropLookalikes(item, mixedCase)
		}
	}
}

// IsUUID reports whether an agent's id is a UUID.
func IsUUID(id string) bool {
	_, err := uuid.Parse(id)
	return err == nil
}

// A Problem is an error that an agent gives as a string, or as an object with a
// message.
type Problem string

// UnmarshalJSON never fails, so that an odd error is shown as it came.
func (p *Problem) UnmarshalJSON(data []byte) error {
	var object struct{ Message string }
	switch {
	case json.Unmarshal(data, (*string)(p)) == nil, string(data) == "false":
	case Decode(data, &object) && object.Message != "":
		*p = Problem(object.Message)
	default:
		*p = Problem(data)
	}
	return nil
}

// Unquote returns the message in an error that is the whole body of a model's
// response, as some agents pass it on, and any other error as it is.
func Unquote(failure string) string {
	var body struct{ Error Problem }
	Decode([]byte(failure), &body)
	return cmp.Or(string(body.Error), failure)
}

// Skipped counts the records that an adapter did not understand.
type Skipped struct {
	mu    sync.Mutex
	count int
	kinds []string
}

// Add counts one record.
func (s *Skipped) Add(kind string) {
	const namedKinds = 8
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	if kind = fmt.Sprintf("%.40q", kind); len(s.kinds) < namedKinds && !slices.Contains(s.kinds, kind) {
		s.kinds = append(s.kinds, kind)
	}
}

// Report gives the session the count, if there is one, when the agent has ended.
func (s *Skipped) Report(session *client.Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count > 0 {
		session.Notice(sessionv1.Notice_LEVEL_INFO,
			fmt.Sprintf("Records from the agent that Perch did not understand and skipped: %d (%s).", s.count, strings.Join(s.kinds, ", ")))
	}
}
