package adapt

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/perch/perch/client"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// ErrUnsupported refuses a command that an adapter does not translate.
var ErrUnsupported = errors.New("this agent does not take that command")

const (
	guestPreface = "A guest writes:\n\n"
	asciiSigns   = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
)

// PromptText returns a prompt's text. A guest's is kept from starting with any
// ASCII sign, since each agent takes its own for commands: "/", "!", "$" or "#".
func PromptText(input client.Input) string {
	text := input.GetPrompt().GetText()
	visible := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	if input.Guest && strings.IndexAny(visible, asciiSigns) == 0 {
		return guestPreface + text
	}
	return text
}

// IsImage reports whether an attachment is a picture that models take.
func IsImage(file *sessionv1.Attachment) bool {
	switch file.GetMediaType() {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return true
	}
	return false
}

// AttachedText returns a text file as a part of a prompt, and refuses any other.
func AttachedText(file *sessionv1.Attachment) (string, error) {
	text := strings.TrimPrefix(string(file.GetData()), "\ufeff")
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("the agent cannot read %q: attach UTF-8 text, or a PNG, JPEG, GIF or WebP image", file.GetName())
	}
	return fmt.Sprintf("The attached file %q:\n\n%s", file.GetName(), text), nil
}

// The ids of the options that adapters offer.
const (
	OptionAllow   = "allow"
	OptionSession = "session"
	OptionDeny    = "deny"
)

// Options returns the answers to a request. An empty lasting leaves out the one
// that makes a rule for the session.
func Options(allow, lasting, deny string) []*sessionv1.Option {
	options := []*sessionv1.Option{{Id: OptionAllow, Kind: sessionv1.Option_KIND_ALLOW_ONCE, Label: allow}}
	if lasting != "" {
		options = append(options, &sessionv1.Option{Id: OptionSession, Kind: sessionv1.Option_KIND_ALLOW_SESSION, Label: lasting})
	}
	return append(options, &sessionv1.Option{Id: OptionDeny, Kind: sessionv1.Option_KIND_DENY, Label: deny})
}

// ReasonDropped says so if a person gave a reason for a denial, which this agent cannot take.
func ReasonDropped(session *client.Session, resolution *sessionv1.Resolution) {
	if resolution.GetOutcome() == sessionv1.Resolution_OUTCOME_DENIED && resolution.GetCommandId() != "" && resolution.GetMessage() != "" {
		Warner(session)("This agent takes no reason for a denial. To tell it why, send a prompt.")
	}
}

// Share raises a request that the agent's own terminal shows too. settle closes it
// with the outcome there, unless a viewer's answer came first.
func Share(session *client.Session, parent string, request *sessionv1.Request, decide func(*sessionv1.Resolution) error) (settle func(sessionv1.Resolution_Outcome)) {
	closeWith := session.RequestShared(parent, request, decide)
	return func(outcome sessionv1.Resolution_Outcome) {
		resolution := &sessionv1.Resolution{Outcome: outcome}
		if outcome != sessionv1.Resolution_OUTCOME_CANCELLED {
			resolution.Message = "answered at the terminal"
		}
		closeWith(resolution)
	}
}
