// Package rpc is the calling side of JSON-RPC, for adapters that must see an
// agent's responses, requests and notifications in the order that it sent them.
// The adapter reads the messages itself, and passes the responses to Settle.
package rpc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"sync"

	"github.com/perch/perch/client/agent/internal/adapt"
)

// A Message is a request, a notification or a response.
type Message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *Error
}

// IsRequest reports whether the message needs a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil && string(m.ID) != "null" }

// An Error is a peer's refusal.
type Error struct{ text string }

func (e *Error) Error() string { return e.text }

// UnmarshalJSON keeps something to show of an error in any form.
func (e *Error) UnmarshalJSON(data []byte) error {
	var message adapt.Problem
	var plain struct{ Data string }
	var nested struct {
		Data struct{ Details, Message string }
	}
	for _, form := range []any{&message, &plain, &nested} {
		adapt.Decode(data, form)
	}
	e.text = adapt.Unquote(string(message))
	if details := cmp.Or(plain.Data, nested.Data.Details, nested.Data.Message); details != "" {
		e.text += ": " + details
	}
	return nil
}

// ErrClosed fails the calls to a peer that has gone.
var ErrClosed = errors.New("the agent has exited")

// firstID keeps clear of the ids of another client that shares the connection.
const firstID = 1 << 30

// A Peer is the other end of a connection. It is safe for concurrent use.
type Peer struct {
	send  func(any) error
	flush func() error

	mu      sync.Mutex
	calls   int
	awaited map[string]func(json.RawMessage, error)
}

// NewPeer returns a peer that send reaches, once flush has returned.
func NewPeer(send func(message any) error, flush func() error) *Peer {
	return &Peer{send: send, flush: flush, awaited: map[string]func(json.RawMessage, error){}}
}

type object = map[string]any

// Go sends a request. Unless that fails, Settle or Close calls done once.
func (p *Peer) Go(method string, params any, done func(result json.RawMessage, err error)) error {
	p.mu.Lock()
	if p.awaited == nil {
		p.mu.Unlock()
		return ErrClosed
	}
	id := firstID + p.calls
	p.calls++
	p.awaited[strconv.Itoa(id)] = done
	p.mu.Unlock()
	err := p.send(object{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
	if err != nil && p.take(strconv.Itoa(id)) != nil {
		return err
	}
	return nil
}

// Call sends a request and decodes its result, unless result is nil.
func (p *Peer) Call(ctx context.Context, method string, params, result any) error {
	var raw json.RawMessage
	answered := make(chan error, 1)
	err := p.Go(method, params, func(result json.RawMessage, err error) {
		raw = result
		answered <- err
	})
	if err == nil {
		err = p.Flush()
	}
	if err != nil {
		return err
	}
	select {
	case err = <-answered:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err == nil && result != nil {
		adapt.Decode(raw, result)
	}
	return err
}

// Pages calls a method that lists things a page at a time, until each returns false.
func Pages[T any](ctx context.Context, p *Peer, method string, params map[string]any, each func(T) (more bool)) error {
	for {
		var page struct {
			Data       []T
			NextCursor string
		}
		if err := p.Call(ctx, method, params, &page); err != nil {
			return err
		}
		for _, item := range page.Data {
			if !each(item) {
				return nil
			}
		}
		if page.NextCursor == "" || page.NextCursor == params["cursor"] {
			return nil
		}
		params["cursor"] = page.NextCursor
	}
}

// Flush waits until all that was sent has left the host. The goroutine that reads
// the peer's messages must call neither it nor Call.
func (p *Peer) Flush() error { return p.flush() }

// Notify sends a notification.
func (p *Peer) Notify(method string, params any) error {
	return p.send(object{"jsonrpc": "2.0", "method": method, "params": params})
}

// Reply answers a request.
func (p *Peer) Reply(id json.RawMessage, result any) error {
	return p.send(object{"jsonrpc": "2.0", "id": id, "result": result})
}

// Refuse answers a request whose method is not implemented.
func (p *Peer) Refuse(request *Message) {
	const methodNotFound = -32601
	_ = p.send(object{"jsonrpc": "2.0", "id": request.ID, "error": object{"code": methodNotFound, "message": "Perch does not implement " + request.Method}})
}

// Settle reports whether a message is the response to one of our requests, and
// if so delivers it.
func (p *Peer) Settle(m *Message) bool {
	if m.Method != "" {
		return false
	}
	switch done := p.take(string(m.ID)); {
	case done == nil:
		return false
	case m.Error != nil:
		done(nil, m.Error)
	default:
		done(m.Result, nil)
	}
	return true
}

// Close fails every request that has no response, and all later ones.
func (p *Peer) Close() {
	p.mu.Lock()
	awaited := p.awaited
	p.awaited = nil
	p.mu.Unlock()
	for _, done := range awaited {
		done(nil, ErrClosed)
	}
}

func (p *Peer) take(id string) func(json.RawMessage, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	done := p.awaited[id]
	delete(p.awaited, id)
	return done
}
