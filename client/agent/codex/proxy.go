package codex

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
)

const dialInterval = 10 * time.Millisecond

// A proxy joins one of the UI's connections to one of the app-server's.
type proxy struct {
	*terminal
	toUI, toServer *websocket.Conn
	peer           *rpc.Peer
	// opening maps the ids of the UI's calls that open a thread to their methods.
	opening sync.Map
	working sync.WaitGroup
}

func (t *terminal) serveUI(w http.ResponseWriter, r *http.Request) {
	t.running.Add(1)
	defer t.running.Done()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	p := &proxy{terminal: t}
	var err error
	if p.toUI, err = websocket.Accept(w, r, nil); err != nil {
		return
	}
	defer p.toUI.CloseNow() //nolint:errcheck // Nothing is left to do.
	if p.toServer, err = t.dialServer(ctx); err != nil {
		return
	}
	defer p.toServer.CloseNow() //nolint:errcheck // As above.
	p.peer = rpc.NewPeer(func(message any) error {
		text, err := json.Marshal(message)
		if err != nil {
			return err
		}
		return p.toServer.Write(ctx, websocket.MessageText, text)
	})
	p.working.Go(func() {
		defer cancel()
		pump(ctx, p.toUI, p.toServer, p.fromUI)
	})
	pump(ctx, p.toServer, p.toUI, func(m *rpc.Message) bool { return p.fromServer(ctx, m) })
	cancel()
	p.peer.Close()
	p.working.Wait()
}

// dialServer waits for the app-server, which starts at the same time as the UI.
func (t *terminal) dialServer(ctx context.Context) (*websocket.Conn, error) {
	options := &websocket.DialOptions{HTTPClient: adapt.SocketClient(t.serverSocket)}
	for {
		conn, _, err := websocket.Dial(ctx, "ws://localhost/", options) //nolint:bodyclose // Dial closes it.
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
		time.Sleep(dialInterval)
	}
}

// pump passes on each message that inspect does not keep back.
func pump(ctx context.Context, from, to *websocket.Conn, inspect func(*rpc.Message) (pass bool)) {
	// What the UI and its server say to each other is not for Perch to refuse.
	from.SetReadLimit(-1)
	for {
		kind, data, err := from.Read(ctx)
		if err != nil {
			return
		}
		var m rpc.Message
		if (!adapt.Decode(data, &m) || inspect(&m)) && to.Write(ctx, kind, data) != nil {
			return
		}
	}
}

func (p *proxy) fromUI(m *rpc.Message) bool {
	p.importing.RLock()
	defer p.importing.RUnlock()
	switch {
	case m.Method == "":
		p.thread.answeredLocally(m)
	case slices.Contains([]string{methodStart, methodResume, methodFork}, m.Method):
		p.opening.Store(string(m.ID), m.Method)
	}
	return true
}

func (p *proxy) fromServer(ctx context.Context, m *rpc.Message) bool {
	if m.Method != "" {
		if !p.thread.receive(p.peer, m) {
			p.onlyAtTheTerminal(m.Method)
		}
		return true
	}
	if method, opens := p.opening.LoadAndDelete(string(m.ID)); opens && m.Error == nil {
		name, _ := method.(string)
		finish := p.thread.adopt(p.peer, name, m.Result)
		// The lock is taken off this goroutine, which an earlier import may need.
		locked := make(chan struct{})
		p.working.Go(func() {
			p.importing.Lock()
			close(locked)
			finish(ctx)
			p.importing.Unlock()
			p.openOnce.Do(func() {
				close(p.open)
				p.working.Go(func() { p.showLink(ctx) })
			})
		})
		select {
		case <-locked:
		case <-time.After(time.Second):
		}
	}
	return !p.peer.Settle(m)
}

// showLink gives the UI a message that the server never sees, so it is neither
// stored nor sent to the model.
func (p *proxy) showLink(ctx context.Context) {
	if p.link == nil {
		return
	}
	text, err := p.link(ctx)
	if err != nil {
		text = "Perch has no link for this session: " + err.Error()
	}
	p.thread.mu.Lock()
	id := p.thread.id
	p.thread.mu.Unlock()
	message, _ := json.Marshal(object{"method": "item/completed", "params": object{
		"threadId": id, "turnId": "perch", "completedAtMs": time.Now().UnixMilli(),
		"item": object{"type": "agentMessage", "id": "perch", "text": asMarkdown(text)},
	}})
	_ = p.toUI.Write(ctx, websocket.MessageText, message)
}

// asMarkdown keeps an address, and the QR code below it, exactly as they are.
func asMarkdown(text string) string {
	before, rest, _ := strings.Cut(text, "\nhttp")
	address, after, found := strings.Cut(rest, "\n")
	if !found {
		return text
	}
	return before + "\n\n`http" + address + "`\n\n```\n" + after + "\n```"
}
