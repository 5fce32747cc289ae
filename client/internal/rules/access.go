package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perch/perch/internal/limits"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// An Order is an unsealed command. Unsealing has proved its sender.
type Order struct {
	*sessionv1.Command
	Sender *relayv1.Sender
	// Age is how long ago it was made, and Arrived when it reached the host.
	Age     time.Duration
	Arrived time.Time
	// local marks an order from the host's own keyboard.
	local bool
}

// Guest reports whether somebody other than the owner sent the order.
func (o Order) Guest() bool { return o.Sender.GetRole() != relayv1.Role_ROLE_OWNER }

// A kind is what one type of command needs.
type kind struct {
	verb       string
	role       relayv1.Role
	capability sessionv1.Capability
	control    bool // names the run, and lapses within seconds
	query      bool // answered to the asker alone, outside the log
}

func kindOf(command *sessionv1.Command) (_ kind, known bool) {
	const prompt, approve, owner = relayv1.Role_ROLE_PROMPT, relayv1.Role_ROLE_APPROVE, relayv1.Role_ROLE_OWNER
	switch command.GetBody().(type) {
	case *sessionv1.Command_Prompt:
		return kind{verb: "prompt", role: prompt, capability: sessionv1.Capability_CAPABILITY_PROMPT}, true
	case *sessionv1.Command_Answer:
		return kind{verb: "answer requests", role: approve}, true
	case *sessionv1.Command_Withdraw:
		return kind{verb: "withdraw prompts", role: prompt}, true
	case *sessionv1.Command_Interrupt:
		return kind{verb: "interrupt", role: prompt, capability: sessionv1.Capability_CAPABILITY_INTERRUPT, control: true}, true
	case *sessionv1.Command_SetModel:
		return kind{verb: "change the model", role: owner, capability: sessionv1.Capability_CAPABILITY_SET_MODEL, control: true}, true
	case *sessionv1.Command_SetPermissionMode:
		return kind{verb: "change the mode", role: owner, capability: sessionv1.Capability_CAPABILITY_SET_PERMISSION_MODE, control: true}, true
	case *sessionv1.Command_SetMaxThinkingTokens:
		return kind{verb: "limit thinking", role: owner, capability: sessionv1.Capability_CAPABILITY_SET_MAX_THINKING_TOKENS, control: true}, true
	case *sessionv1.Command_StartSession, *sessionv1.Command_StopSession, *sessionv1.Command_ResumeSession:
		return kind{verb: "start or stop sessions", role: owner, capability: sessionv1.Capability_CAPABILITY_RUN_SESSIONS, control: true}, true
	case *sessionv1.Command_Initialize, *sessionv1.Command_WholeEvent:
		return kind{verb: "query the host", role: prompt, query: true}, true
	case *sessionv1.Command_WorkingDiff:
		return kind{verb: "see diffs", role: approve, query: true}, true
	}
	return kind{}, false
}

// IsQuery reports whether a command is answered outside the log.
func IsQuery(command *sessionv1.Command) bool {
	k, _ := kindOf(command)
	return k.query
}

// Forbid returns the refusal for an order that its sender may not give, or nil.
func (s *Session) Forbid(order Order) *sessionv1.Receipt {
	k, known := kindOf(order.Command)
	role, expires := order.Sender.GetRole(), order.Sender.GetExpiresUnix()
	switch {
	case s.state.GetOutboundOnly() && !order.local && order.GetInitialize() == nil:
		return refusal(sessionv1.Receipt_REASON_OUTBOUND_ONLY, "the host is outbound-only: it takes commands only at its own keyboard")
	case !known:
		return refusal(sessionv1.Receipt_REASON_UNSUPPORTED, "the host does not know this command; upgrade Perch there")
	case expires != 0 && order.Arrived.Unix() >= expires:
		return refusal(sessionv1.Receipt_REASON_FORBIDDEN, "this link has expired; ask for a new one")
	case role < k.role || role > relayv1.Role_ROLE_OWNER:
		return refusal(sessionv1.Receipt_REASON_FORBIDDEN, "a link with the %s role cannot %s", roleName(role), k.verb)
	case s.Paused() && (order.GetPrompt() != nil || order.GetWorkingDiff() != nil):
		return refusal(sessionv1.Receipt_REASON_PAUSED, "the session is paused; perch unpause, on its machine, lets it go on")
	}
	return s.refuseRevoked(order)
}

// Revoke refuses a link or a device from now on, its queued prompts too. If that
// is news, it returns all that are now refused, to be kept for the next run.
func (s *Session) Revoke(senderID string) (all []string) {
	if senderID == "" || slices.Contains(s.revoked, senderID) {
		return nil
	}
	s.revoked = append(s.revoked[max(len(s.revoked)+1-limits.RememberedIDs, 0):], senderID)
	return slices.Clone(s.revoked)
}

func (s *Session) refuseRevoked(order Order) *sessionv1.Receipt {
	if slices.Contains(s.revoked, order.Sender.GetId()) {
		return refusal(sessionv1.Receipt_REASON_FORBIDDEN, "this link or device has been revoked")
	}
	return nil
}

// lapsed returns the refusal for an order that comes too late, or nil.
func (s *Session) lapsed(order Order) *sessionv1.Receipt {
	k, _ := kindOf(order.Command)
	switch {
	case order.GetPrompt() != nil && order.Age > limits.PromptLapse:
		return refusal(sessionv1.Receipt_REASON_LAPSED, "the prompt waited more than a day for the host")
	case order.GetSeenSeq() < s.openedAt:
		return refusal(sessionv1.Receipt_REASON_OUTBOUND_ONLY, "it was sent while the session was outbound-only")
	case k.control && order.GetRunId() != s.state.GetRunId():
		return refusal(sessionv1.Receipt_REASON_LAPSED, "the host has restarted since")
	case k.control && order.Age > limits.ControlLapse:
		return refusal(sessionv1.Receipt_REASON_LAPSED, "it took more than %v to reach the host", limits.ControlLapse)
	case order.GetInterrupt() != nil && order.GetInterrupt().GetTurn() != s.state.GetTurn():
		return refusal(sessionv1.Receipt_REASON_LAPSED, "that turn is over")
	}
	return nil
}

// unsupported returns the refusal for an order that the agent cannot take, or nil.
func (s *Session) unsupported(order Order) *sessionv1.Receipt {
	k, _ := kindOf(order.Command)
	switch {
	case k.capability != sessionv1.Capability_CAPABILITY_UNSPECIFIED && !s.can(k.capability):
		return refusal(sessionv1.Receipt_REASON_UNSUPPORTED, "this agent gives no way to %s", k.verb)
	case len(order.GetPrompt().GetAttachments()) > 0 && !s.can(sessionv1.Capability_CAPABILITY_ATTACHMENTS):
		return refusal(sessionv1.Receipt_REASON_UNSUPPORTED, "this agent cannot take attachments")
	}
	return nil
}

func (s *Session) can(capability sessionv1.Capability) bool {
	return slices.Contains(s.state.GetAgent().GetCapabilities(), capability)
}

func roleName(role relayv1.Role) string {
	return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_"))
}

func refusal(reason sessionv1.Receipt_Reason, format string, args ...any) *sessionv1.Receipt {
	return &sessionv1.Receipt{Status: sessionv1.Receipt_STATUS_REFUSED, Reason: reason, Message: fmt.Sprintf(format, args...)}
}
