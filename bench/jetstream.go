package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/perch/perch/bench/internal/rig"
)

// serveJetStream runs a server that takes writers on TCP and viewers on WebSocket.
func serveJetStream(address, socketAddress string) error {
	port := func(address string) int {
		_, text, _ := net.SplitHostPort(address)
		number, _ := strconv.Atoi(text)
		return number
	}
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: port(address), JetStream: true, StoreDir: ".", NoLog: true,
		Websocket: server.WebsocketOpts{Host: "127.0.0.1", Port: port(socketAddress), NoTLS: true},
	})
	if err != nil {
		return err
	}
	s.Start()
	s.WaitForShutdown()
	return errors.New("the server stopped")
}

// jetStreamSetup chooses how viewers read: by ordered consumers, which resume, or
// as plain subscribers to what the stream republishes, which is cheaper.
type jetStreamSetup struct{ republish bool }

type jetStream struct {
	*trial
	setup                  jetStreamSetup
	address, socketAddress string
}

func (s jetStreamSetup) start(t *trial) (_ deployment, err error) {
	if s.republish && t.history {
		return nil, errors.ErrUnsupported
	}
	j := &jetStream{trial: t, setup: s}
	if j.socketAddress, err = rig.FreeAddress(); err != nil {
		return nil, err
	}
	j.address, err = t.startPeer("jetstream", j.socketAddress)
	return j, err
}

func (j *jetStream) connect(ctx context.Context, url string) (*nats.Conn, nats.JetStreamContext, error) {
	conn, err := nats.Connect(url, nats.Timeout(nats.DefaultTimeout*10))
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(ctx, conn.Close)
	js, err := conn.JetStream(nats.PublishAsyncMaxPending(1<<16), nats.MaxWait(nats.DefaultTimeout*10))
	return conn, js, err
}

func (j *jetStream) write(session int) (func(...[]byte) error, error) {
	_, js, err := j.connect(j.ctx, "nats://"+j.address)
	if err != nil {
		return nil, err
	}
	subject := fmt.Sprint("in.", session)
	// In memory, as the Redis of the other systems is.
	config := &nats.StreamConfig{Name: strconv.Itoa(session), Subjects: []string{subject}, Storage: nats.MemoryStorage, MaxConsumers: 1 << 20}
	if j.setup.republish {
		config.RePublish = &nats.RePublish{Source: subject, Destination: fmt.Sprint("out.", session)}
	}
	_, err = js.AddStream(config)
	return func(events ...[]byte) error {
		_, err := js.PublishAsync(subject, joinPacked(events))
		return err
	}, err
}

func (j *jetStream) view(ctx context.Context, session int, onEvent func([]byte)) error {
	conn, js, err := j.connect(ctx, "ws://"+j.socketAddress)
	if err != nil {
		return err
	}
	handle := func(m *nats.Msg) { j.eachPacked(m.Data, onEvent) }
	if j.setup.republish {
		_, err = conn.Subscribe(fmt.Sprint("out.", session), handle)
	} else {
		_, err = js.Subscribe(fmt.Sprint("in.", session), handle, nats.OrderedConsumer(), nats.BindStream(strconv.Itoa(session)))
	}
	return errors.Join(err, conn.Flush())
}
