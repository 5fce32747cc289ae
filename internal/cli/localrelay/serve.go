package localrelay

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/perch/perch/relay"
)

const (
	loopback = "127.0.0.1"
	// lookEvery is how often the relay reads the files that steer it.
	lookEvery = 100 * time.Millisecond
	drainTime = 3 * time.Second
)

// A server is the running local relay.
type server struct {
	*Relay
	node    *relay.Server
	log     *slog.Logger
	port    string
	serving sync.WaitGroup

	lanAddress  string
	lanListener net.Listener
}

// Serve runs the relay until it is stopped or has been idle for that long. It
// returns nil at once if another process is running it.
func (r *Relay) Serve(ctx context.Context, idle time.Duration) (err error) {
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(r.path("lock"))
	defer lock.Close()
	if won, err := lock.TryLock(); !won {
		return err
	}
	_ = os.Rename(r.path("log"), r.path("log.old")) // The first run has none.
	logFile, err := os.OpenFile(r.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer logFile.Close()
	if err := debug.SetCrashOutput(logFile, debug.CrashOptions{}); err != nil {
		return err
	}

	s := &server{Relay: r, log: slog.New(slog.NewTextHandler(logFile, nil))}
	if s.node, err = relay.New(relay.Config{DataDir: r.path("data"), MaxStorage: math.MaxInt64, Logger: s.log}); err != nil {
		return err
	}
	defer func() {
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
		defer cancel()
		err = errors.Join(err, s.node.Shutdown(draining))
		s.serving.Wait()
	}()
	if err := s.open(ctx); err != nil {
		return err
	}
	s.log.Info("exiting", "because", s.run(ctx, idle))
	return nil
}

// open opens the socket last, because clients take its answer to mean that all
// is ready.
func (s *server) open(ctx context.Context) error {
	if err := s.node.Enroll(ctx, s.User, s.Device, s.Fingerprint); err != nil {
		return err
	}
	kept := cmp.Or(s.read("port"), "0")
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, kept))
	if err != nil {
		s.log.Warn("taking a new port, so earlier links no longer work", "error", err)
		if listener, err = net.Listen("tcp", net.JoinHostPort(loopback, "0")); err != nil {
			return err
		}
	}
	s.serve(listener)
	_, s.port, _ = net.SplitHostPort(listener.Addr().String())
	if err := errors.Join(writeText(s.path("port"), s.port), s.followLAN()); err != nil {
		return err
	}
	s.log.Info("serving", "url", s.URL(), "pid", os.Getpid())
	os.Remove(s.Socket) // A crash leaves it behind.
	if listener, err = net.Listen("unix", s.Socket); err == nil {
		s.serve(listener)
	}
	return err
}

func (s *server) serve(listener net.Listener) {
	s.serving.Go(func() {
		if err := s.node.Serve(listener); err != nil && !errors.Is(err, net.ErrClosed) {
			s.log.Error("a listener failed", "address", listener.Addr().String(), "error", err)
		}
	})
}

// run returns why the relay should exit.
func (s *server) run(ctx context.Context, idle time.Duration) string {
	used := time.Now()
	for tick := time.Tick(lookEvery); ; {
		select {
		case <-ctx.Done():
			return "it got a signal"
		case <-tick:
		}
		if s.node.Streams() > 0 {
			used = time.Now()
		}
		_, missing := os.Lstat(s.Socket)
		switch {
		case readText(s.StopFile) != "":
			return "it was stopped"
		case missing != nil || s.read("port") == "":
			return "its socket or its folder was deleted"
		case time.Since(used) > idle:
			return "it is idle"
		}
		if s.wantedLAN() != s.lanAddress {
			if err := s.followLAN(); err != nil {
				s.log.Error("cannot record the relay's URL", "error", err)
			}
		}
	}
}

// followLAN opens or closes the LAN port, and points new links at the widest address.
func (s *server) followLAN() error {
	if s.lanListener != nil {
		s.lanListener.Close()
		s.lanListener = nil
	}
	host := loopback
	if s.lanAddress = s.wantedLAN(); s.lanAddress != "" {
		if listener, err := net.Listen("tcp", net.JoinHostPort(s.lanAddress, s.port)); err != nil {
			s.log.Error("cannot serve on the LAN", "error", err)
		} else {
			host, s.lanListener = s.lanAddress, listener
			s.serve(listener)
		}
	}
	return writeText(s.URLFile, linkURL(host, s.port))
}
