//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"slices"
	"testing"

	"github.com/perch/perch/client"
	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/proxy"
)

// A fleet is three nodes on one Redis, behind a balancer with no sticky sessions.
type fleet struct {
	t        *testing.T
	nodes    []*node
	balancer *proxy.Proxy
	users    []*process.Machine
}

func startFleet(t *testing.T, redisURL string, flags ...string) *fleet {
	t.Helper()
	f := &fleet{t: t, balancer: proxy.Start(t)}
	operator := newMachine(t).With("PERCH_SIGNING_KEY="+base64.StdEncoding.EncodeToString(ids.Random(32))+"\n", "PERCH_REDIS="+redisURL)
	for range 3 {
		n := &node{machine: operator, flags: slices.Concat([]string{"--public-url", f.balancer.URL()}, flags)}
		f.nodes = append(f.nodes, n)
		f.launch(n)
	}
	return f
}

// launch starts a node, or replaces one that has ended.
func (f *fleet) launch(n *node) {
	n.launch()
	f.route()
}

func (f *fleet) route() {
	var addresses []string
	for _, n := range f.nodes {
		if n.Running() {
			addresses = append(addresses, n.address)
		}
	}
	f.balancer.Route(addresses...)
}

func (f *fleet) addUser() *process.Machine {
	f.users = append(f.users, newMachine(f.t))
	return f.signIn(len(f.users) - 1)
}

func (f *fleet) signIn(user int) *process.Machine {
	return f.nodes[0].signIn(f.users[user], fmt.Sprint("user", user))
}

// signInAgain does what people do when Redis has lost their devices. Their
// running hosts and viewers are left alone.
func (f *fleet) signInAgain() {
	for i, user := range f.users {
		if user.Start("ls").Wait() != 0 {
			f.signIn(i)
		}
	}
}

func onMachine(m *process.Machine) client.Options { return client.Options{Home: m.Home} }

func through(n *node) proxy.Choice { return func(backend string) bool { return backend == n.address } }
