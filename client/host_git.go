package client

import (
	"context"
	"time"

	"github.com/perch/perch/client/internal/gitinfo"
	"github.com/perch/perch/client/internal/rules"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// watchGit describes the repository at the start and after each turn.
func (h *Host) watchGit(ctx context.Context) {
	const gitTimeout = 10 * time.Second
	for h.session.SSH() == "" {
		bounded, cancel := context.WithTimeout(ctx, gitTimeout)
		if summary := gitinfo.Summary(bounded, h.session.folder); bounded.Err() == nil {
			h.session.change(func(r *rules.Session) {
				// File names and commits would tell what happened during a pause.
				if !r.HadPause() {
					r.Edit(func(state *sessionv1.State) { state.Git = summary })
				}
			})
		}
		cancel()
		select {
		case <-h.session.turnEnded:
		case <-ctx.Done():
			return
		}
	}
}
