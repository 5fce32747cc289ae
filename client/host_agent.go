package client

import (
	"context"
	"errors"
	"sync"

	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/rules"
)

var errStopping = errors.New("the agent is stopping")

func (h *Host) runAgent(ctx context.Context, agent Agent) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err := agent.Start(ctx, h.session)
	h.session.launched.Store(true)
	h.session.work.Notify()
	if err != nil {
		// A mistyped command must not hide the folder's real session from Continue.
		return errors.Join(err, h.session.journal.Describe(func(meta *journal.Meta) { meta.NeverRan = h.session.runStart == 0 }))
	}
	h.session.change((*rules.Session).Start)
	var feeder sync.WaitGroup
	feeder.Go(func() { h.feed(ctx, agent) })
	err = agent.Wait()
	stop()
	feeder.Wait()
	return err
}

// feed hands the agent its jobs, one at a time, each after its acceptance is on disk.
func (h *Host) feed(ctx context.Context, agent Agent) {
	s := h.session
	for ctx.Err() == nil {
		var job *rules.Job
		if s.work.Until(ctx, func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			job = s.rules.Next()
			return job != nil
		}) != nil {
			return
		}
		var err error
		switch {
		case s.output.Until(ctx, func() bool { return s.journal.Synced() >= job.After }) != nil:
			err = errStopping
		case job.Decide != nil:
			err = job.Decide()
		default:
			err = agent.Handle(ctx, Input{Command: job.Order.Command, Guest: job.Order.Guest(), Sender: job.Order.Sender})
		}
		s.change(func(r *rules.Session) { r.Done(job, err) })
	}
}
