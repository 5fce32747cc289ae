package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"uuid"

	"github.com/perch/perch/client"
	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/supervisor"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// control is the protocol's requests and responses, in both directions.
type control struct {
	session *client.Session
	process *supervisor.Process

	mu sync.Mutex
	// awaited holds what to do with the response to each of our requests.
	awaited map[string]func(*controlResponse)
	// asked holds how to withdraw each of the agent's open requests.
	asked map[string]func()
	menu  offers
}

type controlResponse struct {
	Subtype  string
	ID       string `json:"request_id"`
	Response json.RawMessage
	Error    adapt.Problem
}

func (r *controlResponse) err() error {
	if r.Subtype != "error" {
		return nil
	}
	return errors.New(cmp.Or(string(r.Error), "the agent refused"))
}

const canUseTool = "can_use_tool"

type controlRequest struct {
	Subtype string
	permission
	// NonBlocking marks a request that can come after its turn has ended.
	NonBlocking bool `json:"non_blocking"`
}

func newControl(session *client.Session, process *supervisor.Process) *control {
	return &control{session: session, process: process, awaited: map[string]func(*controlResponse){}, asked: map[string]func(){}}
}

func (c *control) send(request object, answered func(*controlResponse)) error {
	id := uuid.New().String()
	if answered != nil {
		c.mu.Lock()
		c.awaited[id] = answered
		c.mu.Unlock()
	}
	return c.process.Send(object{"type": "control_request", "request_id": id, "request": request})
}

func (c *control) responded(response *controlResponse) {
	c.mu.Lock()
	answered := c.awaited[response.ID]
	delete(c.awaited, response.ID)
	c.mu.Unlock()
	if answered != nil {
		answered(response)
	}
}

// set changes a setting, and the state once the agent has agreed.
func (c *control) set(ctx context.Context, request object, apply func(*sessionv1.Agent)) error {
	return awaitVerdict(ctx, c.session, func(verdict func(error)) error {
		return c.send(request, func(response *controlResponse) {
			if response.err() == nil {
				c.session.Describe(apply)
			}
			verdict(response.err())
		})
	})
}

// initialize asks what the agent offers. Nothing waits for the answer.
func (c *control) initialize() {
	c.session.Offer(c.menu.menu())
	_ = c.send(object{"subtype": "initialize"}, func(response *controlResponse) {
		var about struct {
			offers
			Version string `json:"claude_code_version"`
			Mode    string `json:"current_permission_mode"`
		}
		adapt.Decode(response.Response, &about)
		c.menu = about.offers
		c.session.Offer(c.menu.menu())
		c.session.Describe(func(agent *sessionv1.Agent) {
			agent.Version, agent.PermissionMode = cmp.Or(about.Version, agent.GetVersion()), cmp.Or(about.Mode, agent.GetPermissionMode())
		})
	})
}

// requested answers the agent's request: with a person's decision, or at once
// with an error. The id goes back exactly as it came.
func (c *control) requested(id json.RawMessage, request *controlRequest, parent string) {
	respond := func(response object) error {
		response["request_id"] = id
		return c.process.Send(object{"type": "control_response", "response": response})
	}
	if request.Subtype != canUseTool {
		_ = respond(object{"subtype": "error", "error": adapt.Refused(c.session, request.Subtype)})
		return
	}
	c.cancelled(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked[string(id)] = c.session.Request(parent, request.request(), func(resolution *sessionv1.Resolution) error {
		c.forget(id)
		if err := respond(object{"subtype": "success", "response": request.decision(resolution)}); err != nil {
			return err
		}
		return c.process.Flush()
	})
}

func (c *control) cancelled(id json.RawMessage) {
	if withdraw := c.forget(id); withdraw != nil {
		withdraw()
	}
}

func (c *control) forget(id json.RawMessage) (withdraw func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	withdraw = c.asked[string(id)]
	delete(c.asked, string(id))
	return withdraw
}

// offers is what the agent says that it has.
type offers struct {
	Commands []struct{ Name, Description string }
	Models   []struct{ Value, DisplayName, Description string }
}

func (o offers) menu() *sessionv1.Menu {
	menu := &sessionv1.Menu{PermissionModes: []*sessionv1.Menu_Entry{
		{Id: "default", Label: "Ask first", Description: "Asks before commands and edits"},
		{Id: acceptEdits, Label: "Accept edits", Description: "Edits files without asking"},
		{Id: "plan", Label: "Plan", Description: "Changes nothing until a plan is approved"},
		{Id: "auto", Label: "Auto", Description: "Asks only about what looks risky"},
	}}
	for _, command := range o.Commands {
		menu.Commands = append(menu.Commands, &sessionv1.Menu_Entry{Id: command.Name, Label: command.Name, Description: command.Description})
	}
	for _, model := range o.Models {
		menu.Models = append(menu.Models, &sessionv1.Menu_Entry{Id: model.Value, Label: model.DisplayName, Description: model.Description})
	}
	return menu
}
