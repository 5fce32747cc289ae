package client_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/testkit/process"
)

func TestTheExampleRuns(t *testing.T) {
	s := newStage(t)
	binary := filepath.Join(t.TempDir(), "shout")
	if output, err := exec.Command("go", "build", "-o", binary, "./examples/shout").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	cmd := exec.Command(binary)
	cmd.Dir, cmd.Env = s.folder, append(os.Environ(), "PERCH_HOME="+s.home)
	example := process.Start(t, cmd)
	s.await("a link", func() bool { return strings.HasSuffix(example.Stdout(), "\n") })

	v := s.watch(example.Stdout(), client.WatchOptions{From: 1})
	must(v.Prompt(s.ctx(), "hello"))
	s.awaitReply(v, "HELLO")
}
