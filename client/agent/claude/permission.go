package claude

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/perch/perch/client/agent/internal/adapt"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// A permission is Claude Code asking whether a tool may run. Questions and plans
// come the same way.
type permission struct {
	Tool        string `json:"tool_name"`
	Input       json.RawMessage
	CallID      string `json:"tool_use_id"`
	Agent       string `json:"agent_id"`
	Reason      string `json:"decision_reason"`
	Suggestions []rule `json:"permission_suggestions"`
	NoRule      bool   `json:"suppress_always_allow_rule"`
}

// A rule is a change to what Claude Code may do unasked.
type rule struct {
	Type     string `json:"type"`
	Behavior string `json:"behavior,omitempty"`
	Rules    []struct {
		Tool    string `json:"toolName"`
		Content string `json:"ruleContent,omitempty"`
	} `json:"rules,omitempty"`
	Mode        string   `json:"mode,omitempty"`
	Directories []string `json:"directories,omitempty"`
	Destination string   `json:"destination"`
}

const (
	questionTool = "AskUserQuestion"
	planTool     = "ExitPlanMode"
	acceptEdits  = "acceptEdits"
)

func (p *permission) request() *sessionv1.Request {
	request := &sessionv1.Request{Kind: sessionv1.Request_KIND_PERMISSION, Call: toolCall(p.CallID, p.Tool, p.Input), Text: p.Reason}
	in := readToolInput(p.Input)
	_, lasting := p.sessionRule()
	switch p.Tool {
	case questionTool:
		request.Kind, request.Options = sessionv1.Request_KIND_QUESTION, adapt.Options("Answer", "", "Decline")
		for _, q := range in.Questions {
			question := &sessionv1.Question{Text: q.Question, Header: q.Header, Multiple: q.MultiSelect}
			for _, option := range q.Options {
				question.Choices = append(question.Choices, &sessionv1.Question_Choice{Label: option.Label, Description: option.Description})
			}
			request.Questions = append(request.Questions, question)
		}
	case planTool:
		request.Kind, request.Text = sessionv1.Request_KIND_PLAN, in.Plan
		request.Options = adapt.Options("Approve", lasting, "Keep planning")
	default:
		request.Options = adapt.Options("Allow", lasting, "Deny")
	}
	return request
}

// sessionRule picks the one rule that "allow for the session" makes, with a label
// that says what it covers. Claude Code suggests several, the narrowest first,
// and would write some to the user's settings.
func (p *permission) sessionRule() (_ rule, label string) {
	if p.Tool == planTool {
		return rule{Type: "setMode", Mode: acceptEdits, Destination: "session"}, "Approve, and allow all edits"
	}
	for _, r := range p.Suggestions {
		var covers []string
		switch {
		case r.Type == "addRules" && r.Behavior == "allow":
			for _, one := range r.Rules {
				covers = append(covers, strings.TrimSuffix(one.Tool+"("+one.Content+")", "()"))
			}
		case r.Type == "setMode" && r.Mode == acceptEdits:
			covers = []string{"all edits"}
		case r.Type == "addDirectories":
			for _, dir := range r.Directories {
				covers = append(covers, "access to "+dir)
			}
		}
		if len(covers) > 0 && !p.NoRule {
			r.Destination = "session"
			return r, "Allow " + strings.Join(covers, ", ") + " for this session"
		}
	}
	return rule{}, ""
}

func (p *permission) decision(resolution *sessionv1.Resolution) object {
	switch resolution.GetOutcome() {
	case sessionv1.Resolution_OUTCOME_ALLOWED:
	case sessionv1.Resolution_OUTCOME_DENIED:
		return object{"behavior": "deny", "message": cmp.Or(resolution.GetMessage(), "The user denied this.")}
	default:
		return object{"behavior": "deny", "message": "The request was cancelled."}
	}
	input := json.RawMessage(cmp.Or(resolution.GetEditedInputJson(), string(p.Input), "{}"))
	decision := object{"behavior": "allow", "updatedInput": input}
	if p.Tool == questionTool {
		decision["updatedInput"] = withAnswers(input, resolution.GetSelections())
	}
	if lasting, label := p.sessionRule(); label != "" && resolution.GetOptionId() == adapt.OptionSession {
		decision["updatedPermissions"] = []rule{lasting}
	}
	return decision
}

func withAnswers(input json.RawMessage, selections []*sessionv1.Selection) object {
	in := readToolInput(input)
	answers := object{}
	for i, selection := range selections[:min(len(selections), len(in.Questions))] {
		answers[in.Questions[i].Question] = strings.Join(selection.GetValues(), ", ")
	}
	updated := object{}
	adapt.Decode(input, &updated)
	if updated == nil {
		return object{"answers": answers}
	}
	updated["answers"] = answers
	return updated
}
