package acp

import (
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// noAnswer denies a request whose agent offered no way to.
const noAnswer = "perch-no-answer"

func (a *agent) requestPermission(m *rpc.Message) {
	var asked sdk.RequestPermissionRequest
	adapt.Decode(m.Params, &asked)
	answer := func(outcome sdk.RequestPermissionOutcome) error {
		return a.child.Reply(m.ID, sdk.RequestPermissionResponse{Outcome: outcome})
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cancelled {
		// It crossed with the interrupt, and the agent waits for it all the same.
		_ = answer(sdk.NewRequestPermissionOutcomeCancelled())
		return
	}
	call := a.updates.merge(asked.ToolCall)
	a.updates.announce(call)
	request := &sessionv1.Request{Kind: sessionv1.Request_KIND_PERMISSION, Call: call.describe(), Options: options(asked.Options)}
	request.Text = call.outcome().GetOutput()
	a.session.Request("", request, func(resolution *sessionv1.Resolution) error {
		adapt.ReasonDropped(a.session, resolution)
		if id := resolution.GetOptionId(); id != "" && id != noAnswer {
			return a.flushed(answer(sdk.NewRequestPermissionOutcomeSelected(sdk.PermissionOptionId(id))))
		}
		return a.flushed(answer(sdk.NewRequestPermissionOutcomeCancelled()))
	})
}

// options goes by kind, since every agent has its own ids and order. It leaves
// out "reject always": anyone who may deny could make a lasting rule with it.
func options(offered []sdk.PermissionOption) (options []*sessionv1.Option) {
	kinds := map[sdk.PermissionOptionKind]sessionv1.Option_Kind{
		sdk.PermissionOptionKindAllowOnce:   sessionv1.Option_KIND_ALLOW_ONCE,
		sdk.PermissionOptionKindAllowAlways: sessionv1.Option_KIND_ALLOW_SESSION,
		sdk.PermissionOptionKindRejectOnce:  sessionv1.Option_KIND_DENY,
	}
	for _, option := range offered {
		if kind, ok := kinds[option.Kind]; ok {
			options = append(options, &sessionv1.Option{Id: string(option.OptionId), Kind: kind, Label: option.Name})
		}
	}
	slices.SortStableFunc(options, func(a, b *sessionv1.Option) int { return int(a.GetKind() - b.GetKind()) })
	if len(options) == 0 || options[len(options)-1].GetKind() != sessionv1.Option_KIND_DENY {
		options = append(options, &sessionv1.Option{Id: noAnswer, Kind: sessionv1.Option_KIND_DENY, Label: "Deny"})
	}
	return options
}
