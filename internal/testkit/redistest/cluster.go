package redistest

import (
	"context"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/perch/perch/internal/testkit/process"
)

const (
	clusterSize = 3
	slots       = 16384
)

// A Cluster is three masters that share the slots.
type Cluster struct {
	Nodes []*Server

	moved map[int64]int // The nodes of the slots that have moved.
}

// StartCluster starts the masters, and waits until each serves.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{moved: map[int64]int{}}
	for i := range clusterSize {
		bus := process.ReservePort(t)
		node := Start(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", "60000")
		node.Do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		node.Do("CLUSTER", "ADDSLOTSRANGE", firstSlot(i), firstSlot(i+1)-1)
		for _, other := range c.Nodes {
			other.Do("CLUSTER", "MEET", "127.0.0.1", node.port(), bus)
		}
		c.Nodes = append(c.Nodes, node)
	}
	for _, node := range c.Nodes {
		node.awaitText("cluster_state:ok", "CLUSTER", "INFO")
	}
	return c
}

func firstSlot(node int) int64 { return int64(node) * slots / clusterSize }

// URL returns the cluster's address as a relay takes it.
func (c *Cluster) URL() string {
	return "redis+cluster://" + c.Nodes[0].Addr + "?addr=" + c.Nodes[1].Addr + "&addr=" + c.Nodes[2].Addr
}

// MoveSlot moves a key's slot to the next master, one key at a time. A session's
// keys are all in the slot of its id.
func (c *Cluster) MoveSlot(key string) {
	t, ctx := c.Nodes[0].t, context.Background()
	t.Helper()
	slot := must(t, c.Nodes[0].Client.ClusterKeySlot(ctx, key))
	owner, moved := c.moved[slot]
	for !moved && slot >= firstSlot(owner+1) {
		owner++
	}
	c.moved[slot] = (owner + 1) % clusterSize
	from, to := c.Nodes[owner], c.Nodes[c.moved[slot]]
	toID := to.Do("CLUSTER", "MYID")
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", toID)
	for {
		keys := must(t, from.Client.ClusterGetKeysInSlot(ctx, int(slot), 1))
		if len(keys) == 0 {
			break
		}
		from.Do("MIGRATE", "127.0.0.1", to.port(), keys[0], 0, 60000, "REPLACE")
	}
	for _, node := range append([]*Server{to, from}, c.Nodes...) {
		node.Do("CLUSTER", "SETSLOT", slot, "NODE", toID)
	}
}

func must[T any](t testing.TB, cmd interface {
	redis.Cmder
	Val() T
}) T {
	t.Helper()
	if cmd.Err() != nil {
		t.Fatal(cmd)
	}
	return cmd.Val()
}
