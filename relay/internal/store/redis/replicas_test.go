package redis_test

import (
	"log/slog"
	"testing"

	"github.com/perch/perch/internal/testkit/need"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/redistest"
	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/store/redis"
)

func confirming(t *testing.T, url string) *redis.Store {
	s, err := redis.Open(url, store.Retention{}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	process.Await(t, "a master with no replica to confirm", func() bool { return s.Confirm(t.Context()) == nil })
	return s
}

func TestAMasterThatIsDemotedOrDeadConfirmsNothing(t *testing.T) {
	master := redistest.Start(t)
	s := confirming(t, master.URL())
	master.Do("REPLICAOF", "127.0.0.1", process.ReservePort(t))
	if s.Confirm(t.Context()) == nil {
		t.Error("a demoted master confirmed")
	}
	master.Kill()
	if s.Confirm(t.Context()) == nil {
		t.Error("a dead master confirmed")
	}
}

func TestAUserWhoMayNotAskAboutReplicasStillRevokes(t *testing.T) {
	master := redistest.Start(t)
	master.Do("ACL", "SETUSER", "default", "-role")
	confirming(t, master.URL())
}

func TestHeavyEveryShardMustConfirm(t *testing.T) {
	need.Heavy(t)
	for shard := range 3 {
		cluster := redistest.StartCluster(t)
		s := confirming(t, cluster.URL())
		cluster.Nodes[shard].Kill()
		if s.Confirm(t.Context()) == nil {
			t.Errorf("confirmed without shard %d", shard)
		}
	}
}
