package client_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/perch/perch/client"
)

func TestOnlyAClientOpenedAfterAStopStartsTheLocalRelay(t *testing.T) {
	t.Parallel()
	started := errors.New("it tried to start the relay")
	options := client.Options{Home: t.TempDir(), StartLocalRelay: func(context.Context) error { return started }}
	try := func(c *client.Client, want error) {
		t.Helper()
		if _, err := c.SessionURL(t.Context(), "any"); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	earlier := must(client.Open(options))
	try(earlier, started)
	must(0, os.WriteFile(must(earlier.Local()).StopFile, []byte("a stop"), 0o600))
	try(earlier, client.ErrRelayStopped)
	try(must(client.Open(options)), started)
	try(earlier, started)
}
