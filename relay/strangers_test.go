package relay_test

import (
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
)

const strangersCut = `perch_drops_total{reason="too_many_without_a_token"}`

func TestAnAddressHasFewLateCallsWithNoToken(t *testing.T) {
	const room, extra = 16, 24
	r := onDisk(t, relay.Config{Network: relay.Network{TrustedProxies: []string{"127.0.0.1"}}})
	s := r.session()
	inside, err := r.tunnel(r.a, "X-Forwarded-For", "192.0.2.1")
	r.ok(err)
	begin := func(n *node, token, address string) grpc.ClientStream {
		n, ctx := r.withHeaders(n, token, []string{"X-Forwarded-For", address})
		call, err := n.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, servicePath+"IssueToken")
		r.ok(err)
		return call
	}
	finish := func(call grpc.ClientStream) error {
		call.SendMsg(&relayv1.IssueTokenRequest{Secret: s.by.secret})
		call.CloseSend()
		return call.RecvMsg(&relayv1.IssueTokenResponse{})
	}
	spared := []grpc.ClientStream{begin(r.a, "", "192.0.2.2"), begin(r.a, s.owner, "192.0.2.1")}
	var late []grpc.ClientStream
	for range (room + extra) / 2 {
		late = append(late, begin(r.a, "", "192.0.2.1"), begin(inside, "mistyped", "192.0.2.3"))
	}
	r.await("the extra calls to be cut", func() bool { return r.a.metric(strangersCut) >= extra })

	outcomes := map[codes.Code]int{}
	for _, call := range late {
		outcomes[status.Code(finish(call))]++
	}
	equal(r, "the calls answered", outcomes[codes.OK], room)
	equal(r, "the calls cut", outcomes[codes.Canceled], extra)
	for _, call := range spared {
		r.ok(finish(call))
	}
}
