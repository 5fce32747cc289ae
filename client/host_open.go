package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/perch/perch/client/internal/home"
	"github.com/perch/perch/client/internal/journal"
	"github.com/perch/perch/client/internal/rules"
	"github.com/perch/perch/client/internal/wake"
	"github.com/perch/perch/internal/limits"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// openSession opens the journal that options ask for, and begins a run on it.
func (c *Client) openSession(ctx context.Context, options HostOptions, status *statusBoard) (_ *Session, _ *uplink, err error) {
	if len(options.Title) > limits.Name {
		return nil, nil, fmt.Errorf("the title is longer than %d bytes", limits.Name)
	}
	at, err := c.placeFor(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	s := &Session{folder: at.folder, pauseMarks: c.newPauseMarks(), output: new(wake.Signal), turnEnded: make(chan struct{}, 1)}
	s.notifications, s.importer = make(chan *sessionv1.Notification, 1), newImporter()
	u, err := c.openUplink(at.id, s.output, status, func(meta *journal.Meta) { at.mark(meta, options) })
	if errors.Is(err, ErrHosted) {
		return nil, nil, fmt.Errorf("session %s is running: %w; join it with perch watch %.8[1]s, or stop it first", at.id, ErrHosted)
	} else if err != nil {
		return nil, nil, err
	}
	s.journal, u.session = u.journal, s
	s.masker, s.runStart = maskerFor(options), u.runStart
	s.drafts.Masker = s.masker
	past, err := readPast(s.journal)
	if err == nil {
		err = s.recallSources()
	}
	revoked, unread := home.ReadIfAny[[]string](c.revokedFile(at.id))
	if err = cmp.Or(err, unread); err != nil {
		return nil, nil, errors.Join(err, s.journal.Close())
	}
	s.previous = past.State().GetAgent()
	s.outboundOnly = options.OutboundOnly || past.State().GetOutboundOnly() && !options.Steerable

	machine, _ := os.Hostname()
	state := &sessionv1.State{
		Title: options.Title, Machine: cmp.Or(options.SSH, machine), Folder: at.folder, OutboundOnly: s.outboundOnly, RunId: u.epoch.GetRunId(),
	}
	s.rules = rules.New(rules.Config{
		State: state, Attended: options.Attended, Console: options.Console, Memory: limits.RememberedIDs, Record: s.record, Revoked: revoked,
	}, past)
	if s.journal.Torn > 0 {
		s.rules.Notice(sessionv1.Notice_LEVEL_WARNING,
			fmt.Sprintf("The journal ended in a torn record. Its last %d bytes were set aside, and every whole event was kept.", s.journal.Torn))
	}
	if at.news != "" {
		s.rules.Notice(sessionv1.Notice_LEVEL_INFO, at.news)
	}
	if first := options.First; first.Command != nil && (options.ID == "" || options.ID == at.id) {
		s.rules.Receive(rules.Order{Command: first.Command, Sender: first.Sender, Arrived: time.Now()})
	}
	return s, u, nil
}
