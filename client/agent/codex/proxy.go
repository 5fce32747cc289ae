package codex

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/perch/perch/client/agent/internal/adapt"
	"github.com/perch/perch/client/agent/internal/rpc"
	"github.com/perch/perch/client/agent/supervisor"
)

// A proxy joins one of the UI's connections to an app-server of its own.
type proxy struct {
	*terminal
	toUI   *websocket.Conn
	server *supervisor.Process
	peer   *rpc.Peer
	// opening maps the ids of the UI's calls that open a thread to their methods.
	opening sync.Map
	// greeted is set once the connection has a thread to show asides in.
	greeted atomic.Bool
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
	p.server, err = supervisor.Start(ctx, supervisor.Command{
		Argv: append([]string{program, "app-server"}, configArgs(t.args)...), Dir: t.thread.session.Folder(), Grace: serverGrace,
	})
	if err != nil {
		t.stopUI(err)
		return
	}
	p.peer = rpc.NewPeer(p.server.Send, p.server.Flush)
	p.working.Go(func() {
		defer cancel()
		p.readUI(ctx)
	})
	p.readServer(ctx)
	if err := p.server.Wait(); ctx.Err() == nil {
		t.stopUI(err)
	}
	cancel()
	p.peer.Close()
	p.working.Wait()
}

// What the UI and its server say to each other is not for Perch to refuse, so
// neither reader limits a message's size.

func (p *proxy) readUI(ctx context.Context) {
	p.toUI.SetReadLimit(-1)
	for {
		_, data, err := p.toUI.Read(ctx)
		if err != nil {
			return
		}
		var m rpc.Message
		if adapt.Decode(data, &m) && p.fromUI(ctx, &m) {
			// A failure means that the server has gone, which its reader reports.
			_, _ = p.server.Send(json.RawMessage(data)), p.server.Flush()
		}
	}
}

func (p *proxy) readServer(ctx context.Context) {
	p.server.ReadWholeRecords(func(line []byte) {
		var m rpc.Message
		if adapt.Decode(line, &m) && p.fromServer(ctx, &m) {
			_ = p.toUI.Write(ctx, websocket.MessageText, line)
		}
	})
}

func (p *proxy) fromUI(ctx context.Context, m *rpc.Message) bool {
	p.importing.RLock()
	defer p.importing.RUnlock()
	switch {
	case m.Method == "":
		p.thread.answeredLocally(m)
	case isLinkCommand(m):
		p.pretendToRun(ctx, m)
		p.working.Go(func() { p.showLink(ctx) })
		return false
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
			p.openOnce.Do(func() { close(p.open) })
			if p.greeted.CompareAndSwap(false, true) {
				p.working.Go(func() { p.thread.offerMenu(ctx, p.peer) })
				p.showLink(ctx)
				p.showAudience(ctx)
			}
		})
		select {
		case <-locked:
		case <-time.After(time.Second):
		}
	}
	return !p.peer.Settle(m)
}
