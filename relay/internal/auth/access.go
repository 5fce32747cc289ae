package auth

import relayv1 "github.com/perch/perch/proto/perch/relay/v1"

// Need is what a call asks of a token.
type Need struct {
	role   relayv1.Role
	device bool
	// lacking tells a link what it cannot do.
	lacking string
}

// Read is the need of a call that reads a session.
func Read() Need { return Need{role: relayv1.Role_ROLE_VIEW} }

// Send is the need of a command. What a role may send is for the host to judge,
// since only the host can read it.
func Send() Need {
	return Need{role: relayv1.Role_ROLE_PROMPT, lacking: "this link is viewer-only and cannot send anything; ask the session's owner for a link with the prompt or approve role"}
}

// Own is the need of a call that manages a session's links.
func Own() Need {
	return Need{role: relayv1.Role_ROLE_OWNER, lacking: "only the session's owner can manage its links"}
}

// Device is the need of a call that no link may make.
func Device() Need {
	return Need{role: relayv1.Role_ROLE_OWNER, device: true, lacking: "a link cannot do this; use a device that is signed in as the session's owner"}
}

// Permit refuses a grant that does not meet a need for a session. The session
// is empty for a call about all of a user's sessions.
func (g Grant) Permit(need Need, session string) error {
	switch {
	case g.Sender.GetRole() < need.role, need.device && g.IsLink():
		return relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "%s", need.lacking)
	case g.Session != session && session == "":
		return relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "the token is for one session; get one that names none")
	case g.Session != session:
		return relayv1.Refuse(relayv1.Refusal_REASON_FORBIDDEN, "the token is not for this session")
	}
	return nil
}
