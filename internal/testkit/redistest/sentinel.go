package redistest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/perch/perch/internal/testkit/process"
)

const masterName = "main"

// A Sentinel is a master, its replica and one sentinel.
type Sentinel struct {
	// Master and Replica change places in a failover.
	Master, Replica *Server

	sentinel *Server
}

// StartSentinel starts the three, and waits until the replica follows.
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	s := &Sentinel{Master: Start(t), Replica: Start(t)}
	s.follow()
	// Only Failover fails over: a busy machine must not.
	config := filepath.Join(t.TempDir(), "sentinel.conf")
	settings := fmt.Sprintf("sentinel monitor %[1]s 127.0.0.1 %[2]s 1\nsentinel down-after-milliseconds %[1]s 60000\n", masterName, s.Master.port())
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	s.sentinel = start(t, []string{config, "--sentinel"})
	return s
}

func (s *Sentinel) follow() {
	s.Replica.Do("REPLICAOF", "127.0.0.1", s.Master.port())
	s.Replica.awaitText("master_link_status:up", "INFO", "replication")
}

// URL returns the sentinel's address as a relay takes it.
func (s *Sentinel) URL() string {
	return "redis+sentinel://" + s.sentinel.Addr + "?master_name=" + masterName
}

// Failover cuts the replica off, calls lose, kills the master and promotes the
// replica. Whatever the master acknowledged during lose is gone. The old master
// then comes back as the replica.
func (s *Sentinel) Failover(lose func()) {
	t, ctx := s.Master.t, context.Background()
	t.Helper()
	// WAIT covers only this connection's writes, so it makes one.
	conn := s.Master.Client.Conn()
	conn.Publish(ctx, "redistest", "")
	conn.Wait(ctx, 1, process.Patience)
	conn.Close()
	s.Replica.Do("CONFIG", "SET", "masterauth", "wrong")
	s.Master.Do("CLIENT", "KILL", "TYPE", "replica")
	lose()
	s.Master.Kill()
	process.Await(t, "the sentinel to promote the replica", func() bool {
		master, _ := s.sentinel.Client.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", masterName).StringSlice()
		if len(master) == 2 && master[1] == s.Replica.port() {
			return true
		}
		// This is refused while a failover runs, or until the replica is known.
		s.sentinel.Client.Do(ctx, "SENTINEL", "FAILOVER", masterName)
		return false
	})
	s.Replica.Do("CONFIG", "SET", "masterauth", "")
	s.Master, s.Replica = s.Replica, s.Master
	s.Replica.Restart("--replicaof", "127.0.0.1", s.Master.port())
	s.follow()
}

// Watcher returns the sentinel itself.
func (s *Sentinel) Watcher() *Server { return s.sentinel }
