package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/perch/perch/internal/ids"
	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

// Each host listens on a socket in the state folder, so that a pause needs no
// relay and works on an outbound-only host. The socket takes nothing else.
const (
	switchSuffix  = ".host"
	switchTimeout = 3 * time.Second
	// changeTimeout leaves time for a slow disk.
	changeTimeout = 30 * time.Second
	maxSwitchLine = 8 << 10
)

// A RunningHost is a host on this device, in any process.
type RunningHost struct {
	Session string `json:"session"`
	Paused  bool   `json:"paused"`
	// Warning is what went wrong in the last SetPaused, though the host made the change.
	Warning string `json:"warning"`

	socket string
}

// RunningHosts lists the hosts that run on this device, daemons aside.
func (c *Client) RunningHosts(ctx context.Context) (hosts []RunningHost, _ error) {
	dir := filepath.Dir(c.localSocket())
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), switchSuffix) {
			continue
		}
		host := RunningHost{socket: filepath.Join(dir, entry.Name())}
		if err := host.exchange(ctx, RunningHost{}, switchTimeout); err == nil {
			hosts = append(hosts, host)
		} else if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" && ctx.Err() == nil {
			removeIfOld(host.socket)
		}
	}
	return hosts, nil
}

// removeIfOld removes a crashed host's socket, and not one that is about to listen.
func removeIfOld(socket string) {
	if info, err := os.Lstat(socket); err == nil && time.Since(info.ModTime()) > time.Minute {
		_ = os.Remove(socket) // It does no harm where it is.
	}
}

// SetPaused returns once the host has paused its session, or let it go on.
func (r *RunningHost) SetPaused(ctx context.Context, paused bool) error {
	err := r.exchange(ctx, RunningHost{Session: r.Session, Paused: paused}, changeTimeout)
	if err == nil && r.Paused != paused {
		err = errors.New("the session has ended")
	}
	return err
}

// exchange asks for a state, or with no session for no change, and notes the answer.
func (r *RunningHost) exchange(ctx context.Context, wanted RunningHost, timeout time.Duration) error {
	line, err := new(net.Dialer).DialContext(ctx, "unix", r.socket)
	if err != nil {
		return err
	}
	defer line.Close()
	if err := errors.Join(line.SetDeadline(time.Now().Add(timeout)), json.NewEncoder(line).Encode(wanted)); err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(line, maxSwitchLine)).Decode(r)
}

// listenForPauses opens the host's socket. A host without one still runs, and says so.
func (h *Host) listenForPauses(ctx context.Context) (serve func()) {
	c := h.client
	var listener net.Listener
	err := c.makeSocketDir()
	if err == nil {
		path := filepath.Join(filepath.Dir(c.localSocket()), fmt.Sprintf("%x%s", ids.Random(3), switchSuffix))
		listener, err = new(net.ListenConfig).Listen(ctx, "unix", path)
	}
	if err != nil {
		h.session.Notice(sessionv1.Notice_LEVEL_WARNING, fmt.Sprintf("This session cannot be paused from another terminal: %v.", err))
		return func() {}
	}
	return func() {
		closed := make(chan struct{})
		context.AfterFunc(ctx, func() { _ = listener.Close(); close(closed) })
		for line, err := listener.Accept(); err == nil; line, err = listener.Accept() {
			h.answerSwitch(line)
		}
		<-closed
	}
}

func (h *Host) answerSwitch(line net.Conn) {
	defer line.Close()
	var wanted RunningHost
	if line.SetReadDeadline(time.Now().Add(switchTimeout)) != nil || json.NewDecoder(io.LimitReader(line, maxSwitchLine)).Decode(&wanted) != nil {
		return
	}
	answer := RunningHost{Session: h.ID()}
	if wanted.Session == answer.Session {
		if err := h.SetPaused(wanted.Paused); err != nil {
			answer.Warning = err.Error()
		}
	}
	answer.Paused = h.Paused()
	_ = json.NewEncoder(line).Encode(answer) // The asker reports silence.
}
