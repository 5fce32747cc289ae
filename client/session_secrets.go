package client

import (
	"os"

	"github.com/perch/perch/client/internal/fit"
	"github.com/perch/perch/client/internal/redact"
	"github.com/perch/perch/client/internal/rules"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

func maskerFor(options HostOptions) *redact.Masker {
	if options.NoMask {
		return nil
	}
	return redact.New(os.Environ())
}

// present returns an event as viewers get it, and its encoding. It masks first,
// since shortening could cut a secret into something that no longer looks like one.
func (s *Session) present(event *sessionv1.Event) (shown *sessionv1.Event, body []byte) {
	shown = s.mask(event)
	if body = fit.Marshal(shown); len(body) > fit.MaxBody {
		shown = fit.Shorten(shown)
		body = fit.Marshal(shown)
	}
	return shown, body
}

func (s *Session) mask(event *sessionv1.Event) *sessionv1.Event {
	shown, masked := redact.Message(s.masker, event)
	if masked {
		shown.Masked = true
	}
	return shown
}

// maySeeSecrets reports whether a query is for a request that its sender can
// decide, and so must be able to read to the letter.
func (s *Session) maySeeSecrets(query rules.Order) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return query.Sender.GetRole() >= relayv1.Role_ROLE_APPROVE && s.rules.IsOpenRequest(query.GetWholeEvent().GetSeq())
}

// wholeMasked returns an event in full, with at least the masks that the log has.
func (s *Session) wholeMasked(seq uint64) (*sessionv1.Event, error) {
	shown, err := readEvent(s.journal, seq)
	// An earlier run may have known secrets from its environment that this one does not.
	if err != nil || !shown.GetShortened() || shown.GetMasked() && seq <= s.runStart {
		return shown, err
	}
	whole, err := readWhole(s.journal, seq)
	if err != nil {
		return nil, err
	}
	return s.mask(whole), nil
}
