package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/tui"
)

// A wayIn is the link that an agent's own UI shows. It is made when first asked
// for, and again only when it no longer leads to the session.
type wayIn struct {
	app   *app
	flags hostFlags
	// hosted holds the host while nobody is using the fields below.
	hosted chan *client.Host

	session, shown string
	expires        time.Time
}

func (w *wayIn) text(ctx context.Context) (string, error) {
	var session string
	var outboundOnly bool
	select {
	case host := <-w.hosted:
		defer func() { w.hosted <- host }()
		session, outboundOnly = host.ID(), host.OutboundOnly()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if session == w.session && time.Now().Before(w.expires) {
		return w.shown, nil
	}
	if w.flags.lan && !w.app.client.LoggedIn() {
		if err := w.app.local.AwaitLAN(ctx); err != nil {
			return "", err
		}
	}
	link, role, err := w.app.hostLink(ctx, session, outboundOnly)
	if err != nil {
		return "", err
	}
	code := w.app.outOfReach(link.URL)
	if code == "" {
		// An agent's UI has no room for the code itself.
		code = fmt.Sprintf("For a QR code, run this in another terminal: perch share %.8s", session)
		if !outboundOnly {
			code += " --role approve"
		}
	}
	w.session, w.expires = session, link.Expires
	w.shown = fmt.Sprintf("Perch: open this link in a browser; %s.\n%s\n%s", exposure(link, role), tui.Line(link.URL), code)
	return w.shown, nil
}
