package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui/screen"
)

// watchOnScreen shows a session full-screen until the user leaves, so that one
// which has ended can still be read.
func (a *app) watchOnScreen(ctx context.Context, timeout time.Duration, session string, options client.WatchOptions) error {
	ui := screen.New()
	relay := outage{app: a.sayingTo(ui), meanwhile: "; trying again"}
	defer relay.stop()
	options.Tail, options.OnUpdate = watchTail, func(update client.Update) {
		if ui.Update(update); update.Link != nil {
			relay.report(update.Link.Connected, update.Link.Problem)
		}
	}
	viewer, err := a.follow(ctx, timeout, session, options)
	if err != nil {
		return err
	}
	ctx, refused := context.WithCancel(ctx)
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer viewer.Close()
	waiting.Go(func() {
		<-viewer.Done()
		refused()
	})
	return errors.Join(ui.Run(ctx, a.stdout, screen.Watching(viewer)), viewer.Err())
}

// sayingTo returns the app with its messages on a screen, which standard error
// would scribble over.
func (a app) sayingTo(ui *screen.Screen) *app {
	a.stderr = ui
	return &a
}

// pickSession lets the user choose one of their sessions. It returns nothing if
// the user chooses none.
func (a *app) pickSession(ctx context.Context, timeout time.Duration) (string, error) {
	rows, err := get(ctx, timeout, a.listings)
	if err != nil {
		return "", err
	}
	if len(rows) == 0 {
		return "", errors.New(noSessions)
	}
	choices := make([]screen.Choice, len(rows))
	for at, row := range rows {
		choices[at] = screen.Choice{Session: row.Session, Status: row.Status, Updated: clock(row.Updated), Title: row.Title, Folder: row.Folder}
	}
	return screen.Pick(ctx, a.stdout, "Watch a session", choices)
}
