// Package proxy is a TCP load balancer that injects faults. It has no sticky
// sessions and no health checks: each connection goes to the next backend that
// accepts it.
package proxy

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Proxy forwards connections until its test ends. It is safe for concurrent use.
type Proxy struct {
	listener net.Listener
	tasks    sync.WaitGroup
	down     atomic.Int64

	mu       sync.Mutex
	changed  *sync.Cond
	backends []string
	next     int
	pipes    map[*pipe]struct{}
	rate     int
	swallow  bool
	dropping *drop
}

// A pipe is one client's connection. Its flags are guarded by Proxy.mu.
type pipe struct {
	client, server                   net.Conn
	backend                          string
	stalled, swallowed, deaf, doomed bool
}

type drop struct {
	marker []byte
	done   chan struct{}
}

// Start returns a proxy on a free loopback port.
func Start(t testing.TB, backends ...string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: listener, backends: backends, pipes: map[*pipe]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.connect(client)
		}
	}()
	t.Cleanup(func() {
		listener.Close()
		<-accepting
		p.Cut(All)
		p.tasks.Wait()
	})
	return p
}

// Addr returns the address that clients dial.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// URL returns Addr as an http URL.
func (p *Proxy) URL() string { return "http://" + p.Addr() }

// Downloaded returns how many bytes have been passed on to clients.
func (p *Proxy) Downloaded() int64 { return p.down.Load() }

// Route sends new connections to these backends.
func (p *Proxy) Route(backends ...string) { p.change(func() { p.backends = backends }) }

// A Choice picks among the open connections, given each one's backend.
type Choice func(backend string) bool

// All chooses every connection.
func All(string) bool { return true }

// Cut closes connections, and returns how many.
func (p *Proxy) Cut(which Choice) int {
	return p.each(which, func(c *pipe) {
		c.stalled = false
		c.client.Close()
		c.server.Close()
	})
}

// Stall stops reading connections until Heal. Nothing is lost.
func (p *Proxy) Stall(which Choice) int { return p.each(which, func(c *pipe) { c.stalled = true }) }

// HalfOpen discards all traffic on connections, for good. Neither end learns
// when the other closes.
func (p *Proxy) HalfOpen(which Choice) int {
	return p.each(which, func(c *pipe) { c.swallowed = true })
}

// Deafen discards what the open connections' clients are sent, for good. Their
// requests still arrive.
func (p *Proxy) Deafen() { p.each(All, func(c *pipe) { c.deaf = true }) }

// Swallow makes every connection half-open, and new ones too until Heal.
func (p *Proxy) Swallow() {
	p.change(func() { p.swallow = true })
	p.HalfOpen(All)
}

// Throttle limits each direction of each connection, in bytes a second, until Heal.
func (p *Proxy) Throttle(rate int) { p.change(func() { p.rate = rate }) }

// DropReply forwards the next request that holds marker, in any case, and cuts
// its connection in place of the server's next bytes. Where those need not be the
// reply, the request may have no effect. The channel closes at the request.
func (p *Proxy) DropReply(marker string) <-chan struct{} {
	d := &drop{bytes.ToLower([]byte(marker)), make(chan struct{})}
	p.change(func() { p.dropping = d })
	return d.done
}

// Heal ends every fault that can end.
func (p *Proxy) Heal() {
	p.change(func() { p.rate, p.swallow, p.dropping = 0, false, nil })
	p.each(All, func(c *pipe) { c.stalled = false })
}

func (p *Proxy) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.changed.Broadcast()
}

func (p *Proxy) each(which Choice, edit func(*pipe)) (count int) {
	p.change(func() {
		for c := range p.pipes {
			if which(c.backend) {
				edit(c)
				count++
			}
		}
	})
	return count
}

func (p *Proxy) connect(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range p.backends {
		p.next++
		backend := p.backends[p.next%len(p.backends)]
		server, err := net.DialTimeout("tcp", backend, time.Second)
		if err != nil {
			continue
		}
		c := &pipe{client: client, server: server, backend: backend, swallowed: p.swallow}
		p.pipes[c] = struct{}{}
		p.tasks.Go(func() {
			var up sync.WaitGroup
			up.Go(func() { p.pump(c, client, server) })
			p.pump(c, server, client)
			up.Wait()
			p.change(func() { delete(p.pipes, c) })
		})
		return
	}
	client.Close()
}

func (p *Proxy) pump(c *pipe, from, to net.Conn) {
	defer from.Close()
	buffer := make([]byte, 16<<10)
	for {
		n, err := from.Read(buffer)
		swallowed, cut, rate := p.judge(c, from == c.client, buffer[:n])
		if swallowed && err != nil {
			return
		}
		if swallowed {
			continue
		}
		if from == c.server && !cut {
			p.down.Add(int64(n))
		}
		if rate > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(rate))
		}
		if err == nil && !cut {
			_, err = to.Write(buffer[:n])
		}
		if err != nil || cut {
			to.Close()
			return
		}
	}
}

// judge waits out a stall, then says what becomes of some data.
func (p *Proxy) judge(c *pipe, isRequest bool, data []byte) (swallowed, cut bool, rate int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c.stalled {
		p.changed.Wait()
	}
	if d := p.dropping; d != nil && isRequest && bytes.Contains(bytes.ToLower(data), d.marker) {
		c.doomed, p.dropping = true, nil
		close(d.done)
	}
	return c.swallowed || c.deaf && !isRequest && len(data) > 0, c.doomed && !isRequest, p.rate
}
