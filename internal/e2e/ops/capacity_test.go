//go:build unix

package ops

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/perch/perch/internal/ids"
	"github.com/perch/perch/internal/limits"
	"github.com/perch/perch/internal/testkit/process"
	"github.com/perch/perch/internal/testkit/redistest"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay"
)

const (
	eventBytes = 500
	phase      = 15 * time.Second
)

// A crowd is many users, each with a host on gRPC and a viewer on a WebSocket.
type crowd struct {
	node  *node
	redis string
	// busy makes each host send an event a second.
	busy  atomic.Bool
	sent  atomic.Int64
	tasks errgroup.Group

	mu     sync.Mutex
	delays []time.Duration
}

// TestCapacity measures the capacity that docs/performance.md gives.
func TestCapacity(t *testing.T) {
	sessions, _ := strconv.Atoi(os.Getenv("PERCH_CAPACITY"))
	if sessions <= 0 {
		t.Skip("a measurement: set PERCH_CAPACITY to a number of sessions")
	}
	redis := redistest.Start(t)
	c := &crowd{redis: redis.URL(), node: startNode(t, "--redis", redis.URL(), "--trusted-proxy", "127.0.0.1")}
	sample := func() (figures [4]float64) {
		text := c.node.metrics() + fmt.Sprint(redis.Do("INFO"))
		find := func(name string) float64 {
			value, err := strconv.ParseFloat(regexp.MustCompile(`\n` + name + `[ :](\S+)`).FindStringSubmatch(text)[1], 64)
			must(t, err)
			return value
		}
		return [4]float64{find("process_cpu_seconds_total"), find("used_cpu_sys") + find("used_cpu_user"), find("process_resident_memory_bytes"), find("used_memory")}
	}
	report := func(name string) {
		before := sample()
		time.Sleep(phase)
		after := sample()
		t.Logf("%s: node %.3f cores, %.0f MiB; Redis %.3f cores, %.1f MiB", name,
			(after[0]-before[0])/phase.Seconds(), after[2]/(1<<20), (after[1]-before[1])/phase.Seconds(), after[3]/(1<<20))
	}
	report("empty")

	ctx, stop := context.WithCancel(t.Context())
	defer c.tasks.Wait()
	defer stop()
	var joining errgroup.Group
	joining.SetLimit(8)
	for i := range sessions {
		joining.Go(func() error { return c.join(ctx, i) })
	}
	must(t, joining.Wait())
	report("idle")
	c.busy.Store(true)
	report("busy")
	c.busy.Store(false)

	process.Await(t, "every event to reach its viewer", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return int64(len(c.delays)) == c.sent.Load()
	})
	matches(t, c.node.metrics(), fmt.Sprintf(`(?s)\nperch_hosts %d\n.*\nperch_viewers %[1]d\n`, sessions))
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.Sort(c.delays)
	t.Logf("%d events, host to viewer: p50 %v, p99 %v", len(c.delays), c.delays[len(c.delays)/2], c.delays[len(c.delays)*99/100])
}

func (c *crowd) join(ctx context.Context, i int) error {
	link, err := relay.Invite(ctx, relay.Config{RedisURL: c.redis}, fmt.Sprint("user", i))
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("passthrough:///"+c.node.address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStaticStreamWindowSize(limits.StreamWindow), grpc.WithStaticConnWindowSize(limits.ConnWindow))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	// Each user has an address, as rate limits expect.
	address := fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255)
	ctx = metadata.AppendToOutgoingContext(ctx, "x-forwarded-for", address)
	api, secret, claim := relayv1.NewRelayServiceClient(conn), ids.NewSecret(), ids.Random(32)
	session := ids.Session(ids.Random(ids.NonceSize), claim)
	_, invite, _ := strings.Cut(link, "#")
	if _, err := api.Login(ctx, &relayv1.LoginRequest{Invite: invite, DeviceId: ids.Credential(secret), DeviceName: "laptop", KeyFingerprint: ids.Random(16)}); err != nil {
		return err
	}
	token, err := api.IssueToken(ctx, &relayv1.IssueTokenRequest{Secret: secret, SessionId: session, Claim: claim})
	if err != nil {
		return err
	}
	if err := c.host(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token.GetToken()), api, session); err != nil {
		return err
	}
	return c.view(ctx, address, &relayv1.SocketHello{Token: token.GetToken(), Watch: &relayv1.WatchRequest{
		Protocol: &relayv1.Protocol{Version: relayv1.Version}, SessionId: session,
	}})
}

func (c *crowd) host(ctx context.Context, api relayv1.RelayServiceClient, session string) error {
	stream, err := api.Host(ctx)
	if err != nil {
		return err
	}
	stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Hello{Hello: &relayv1.HostHello{
		Protocol: &relayv1.Protocol{Version: relayv1.Version}, SessionId: session, Epoch: &relayv1.Epoch{Run: 1, RunId: ids.NewSecret(), Attempt: 1},
	}}})
	if _, err := stream.Recv(); err != nil {
		return err
	}
	c.tasks.Go(func() (err error) {
		for err == nil {
			_, err = stream.Recv()
		}
		return err
	})
	c.tasks.Go(func() (err error) {
		time.Sleep(rand.N(time.Second))
		head, ticks := &relayv1.Cursor{}, time.Tick(time.Second)
		for second := 0; err == nil; second++ {
			if c.busy.Load() {
				payload := binary.BigEndian.AppendUint64(ids.Random(eventBytes-8), uint64(time.Now().UnixNano()))
				event := &relayv1.Event{Seq: head.GetSeq() + 1, Id: ids.Random(16), Sealed: &relayv1.Sealed{Suite: relayv1.Suite_SUITE_AES_256_GCM, Payload: payload}}
				c.sent.Add(1)
				err = stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Append{Append: &relayv1.Append{Events: []*relayv1.Event{event}, PreviousId: head.GetId()}}})
				head = &relayv1.Cursor{Seq: event.GetSeq(), Id: event.GetId()}
			}
			if second%int(limits.Heartbeat.Seconds()) == 0 {
				err = stream.Send(&relayv1.HostRequest{Body: &relayv1.HostRequest_Heartbeat{Heartbeat: &relayv1.HostHeartbeat{Head: head}}})
			}
			<-ticks
		}
		return err
	})
	return nil
}

func (c *crowd) view(ctx context.Context, address string, hello *relayv1.SocketHello) error {
	socket, _, err := websocket.Dial(ctx, "ws://"+c.node.address+"/ws/watch", &websocket.DialOptions{HTTPHeader: http.Header{"X-Forwarded-For": {address}}})
	if err != nil {
		return err
	}
	c.tasks.Go(func() error {
		defer socket.CloseNow()
		for {
			_, data, err := socket.Read(ctx)
			frame := &relayv1.WatchResponse{}
			if err != nil || proto.Unmarshal(data, frame) != nil {
				return err
			}
			c.mu.Lock()
			for _, event := range frame.GetEvents() {
				sent := binary.BigEndian.Uint64(event.GetSealed().GetPayload()[eventBytes-8:])
				c.delays = append(c.delays, time.Since(time.Unix(0, int64(sent))))
			}
			c.mu.Unlock()
		}
	})
	encoded, _ := proto.Marshal(hello)
	return socket.Write(ctx, websocket.MessageBinary, encoded)
}
