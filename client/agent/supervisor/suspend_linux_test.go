package supervisor_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/perch/perch/client/agent/supervisor"
)

// The host here is always starting some process, as a real one starts git after a turn.
func TestAHostThatIsStartingAProcessIsSuspendedWithItsProgram(t *testing.T) {
	const rounds = 20
	if os.Getenv("FORKING_HOST") != "" {
		script := fmt.Sprintf("for i in $(seq %d); do read line; sleep 0.01; kill -TSTP 0; done", rounds)
		p, err := supervisor.Start(context.Background(), supervisor.Command{Argv: []string{"sh", "-c", script}, Streams: supervisor.Terminal})
		for err == nil {
			select {
			case <-p.Done():
				return
			default:
				_ = exec.Command("true").Run()
			}
		}
		t.Fatal(err)
	}
	t.Parallel()
	host := exec.Command(os.Args[0], "-test.run", t.Name())
	host.Env = append(os.Environ(), "FORKING_HOST=1")
	host.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	keys, _ := host.StdinPipe()
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	pid := host.Process.Pid
	defer func() {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		_ = host.Wait()
	}()
	for round := range rounds {
		fmt.Fprintln(keys)
		var status syscall.WaitStatus
		for deadline := time.Now().Add(20 * time.Second); !status.Stopped(); time.Sleep(5 * time.Millisecond) {
			if _, err := syscall.Wait4(pid, &status, syscall.WUNTRACED|syscall.WNOHANG, nil); err != nil || time.Now().After(deadline) {
				t.Fatalf("in round %d, a shell would never get its terminal back (%v)", round, err)
			}
		}
		_ = syscall.Kill(-pid, syscall.SIGCONT)
	}
}
