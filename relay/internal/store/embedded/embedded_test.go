package embedded_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/store/embedded"
	"github.com/perch/perch/relay/internal/store/storetest"
)

func TestContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T, retention store.Retention) store.Store {
		s, err := embedded.Open(t.TempDir(), retention, slog.Default())
		if err != nil {
			t.Fatal(err)
		}
		return s
	})
}

func TestAnUnusableFolderIsRefusedWithAdvice(t *testing.T) {
	t.Parallel()
	open := func(dir string) (*embedded.Store, error) {
		return embedded.Open(dir, store.Retention{Bytes: 1, Time: time.Hour}, slog.Default())
	}
	for advice, spoil := range map[string]func(s *embedded.Store, events string){
		"another relay is using": func(*embedded.Store, string) {},
		"hosts will refill it": func(s *embedded.Store, events string) {
			s.Close()
			os.WriteFile(events, []byte(strings.Repeat("not a database", 2000)), 0o600)
		},
	} {
		dir := t.TempDir()
		s, err := open(dir)
		if err != nil {
			t.Fatal(err)
		}
		spoil(s, filepath.Join(dir, "events", "events.db"))
		if _, err := open(dir); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("got %v, want %q", err, advice)
		}
		s.Close()
	}
}
