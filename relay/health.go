package relay

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/perch/perch/relay/internal/store"
)

// checkEvery is how often a node checks its store.
const checkEvery = time.Second

// AdminHandler serves /healthz, /readyz and /metrics. They take no token, so
// they belong on a port of their own. A node is healthy while it runs, and ready
// while its store answers and it is not shutting down.
func (s *Server) AdminHandler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.metrics.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case s.running.Err() != nil:
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
		case s.storeDown.Load():
			http.Error(w, "the store does not answer", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	return mux
}

func (s *Server) keepChecking() {
	for tick := time.Tick(checkEvery); ; {
		select {
		case <-s.running.Done():
			return
		case <-tick:
		}
		if err := s.store.Check(s.running); s.running.Err() == nil {
			s.noteStore(err)
			s.transport.SetReady(err == nil)
		}
		s.announce(s.running)
	}
}

func (s *Server) noteStore(err error) {
	wasDown := s.storeDown.Swap(err != nil)
	if err != nil {
		s.metrics.StoreUp.Set(0)
		if !wasDown {
			s.log.Error("the store does not answer; this node is unready until it does", "error", err)
		}
		return
	}
	s.metrics.StoreUp.Set(1)
	if wasDown {
		s.log.Info("the store answers again")
	}
}

// announce records the node's URL for Invite. It is repeated because the store
// may be emptied.
func (s *Server) announce(ctx context.Context) {
	if url := s.publicURL.Load(); url != nil && !s.storeDown.Load() {
		if err := store.Put(ctx, s.store, store.Settings, store.PublicURL, url); err != nil {
			s.log.Debug("cannot record the public URL", "error", err)
		}
	}
}
