package acp

import (
	"context"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/rpc"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// opened is the answer to a new, loaded or resumed session.
type opened struct {
	SessionID     sdk.SessionId
	Modes         sdk.SessionModeState
	ConfigOptions []sdk.SessionConfigOption
	// Models came before ConfigOptions and has left the schema, but Gemini CLI has
	// no other.
	Models struct {
		CurrentModelID  string
		AvailableModels []struct{ ModelID, Name, Description string }
	}
}

type settings struct {
	model, mode setting
	commands    []sdk.AvailableCommand
}

// A setting is a choice that the agent offers, and the call that makes it.
type setting struct {
	current       string
	choices       []*sessionv1.Menu_Entry
	method, param string
	configID      sdk.SessionConfigId
}

func (s *setting) offer(id, label, description string) {
	s.choices = append(s.choices, &sessionv1.Menu_Entry{Id: id, Label: label, Description: description})
}

func (s *settings) open(o opened) {
	s.mode = setting{current: string(o.Modes.CurrentModeId), method: sdk.AgentMethodSessionSetMode, param: "modeId"}
	for _, mode := range o.Modes.AvailableModes {
		s.mode.offer(string(mode.Id), mode.Name, value(mode.Description))
	}
	s.model = setting{current: o.Models.CurrentModelID, method: "session/set_model", param: "modelId"}
	for _, model := range o.Models.AvailableModels {
		s.model.offer(model.ModelID, model.Name, model.Description)
	}
	s.configure(o.ConfigOptions)
}

func (s *settings) configure(options []sdk.SessionConfigOption) {
	for _, option := range options {
		menu := value(option.Select)
		target := map[sdk.SessionConfigOptionCategory]*setting{
			sdk.SessionConfigOptionCategoryModel: &s.model,
			sdk.SessionConfigOptionCategoryMode:  &s.mode,
		}[value(menu.Category)]
		if target == nil {
			continue
		}
		*target = setting{current: string(menu.CurrentValue), method: sdk.AgentMethodSessionSetConfigOption, param: "value", configID: menu.Id}
		choices := value(menu.Options.Ungrouped)
		for _, group := range value(menu.Options.Grouped) {
			choices = append(choices, group.Options...)
		}
		for _, choice := range choices {
			target.offer(string(choice.Value), choice.Name, value(choice.Description))
		}
	}
}

func (s *settings) publish(session *client.Session) {
	menu := &sessionv1.Menu{Models: s.model.choices, PermissionModes: s.mode.choices}
	for _, command := range s.commands {
		menu.Commands = append(menu.Commands, &sessionv1.Menu_Entry{Id: command.Name, Label: command.Name, Description: command.Description})
	}
	session.Offer(menu)
	can := []sessionv1.Capability{
		sessionv1.Capability_CAPABILITY_PROMPT, sessionv1.Capability_CAPABILITY_INTERRUPT, sessionv1.Capability_CAPABILITY_ATTACHMENTS,
	}
	if len(s.model.choices) > 0 {
		can = append(can, sessionv1.Capability_CAPABILITY_SET_MODEL)
	}
	if len(s.mode.choices) > 0 {
		can = append(can, sessionv1.Capability_CAPABILITY_SET_PERMISSION_MODE)
	}
	session.Describe(func(agent *sessionv1.Agent) {
		agent.Capabilities, agent.Model, agent.PermissionMode = can, s.model.current, s.mode.current
	})
}

func (a *agent) changeSettings(change func(*settings)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.settings)
	a.settings.publish(a.session)
}

func (a *agent) choose(ctx context.Context, s *setting, choice string) error {
	a.mu.Lock()
	method, params := s.method, map[string]any{"sessionId": a.id, s.param: choice}
	if s.configID != "" {
		params["configId"] = s.configID
	}
	a.mu.Unlock()
	ctx, cancel := rpc.Patiently(ctx)
	defer cancel()
	if err := a.child.Call(ctx, method, params, nil); err != nil {
		return err
	}
	a.changeSettings(func(*settings) { s.current = choice })
	return nil
}
