package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/centrifugal/centrifuge"
	"github.com/centrifugal/protocol"
	"github.com/coder/websocket"
)

// serveCentrifuge runs a node on the Redis broker, with history and recovery on.
func serveCentrifuge(address, redis, window string) error {
	delay, err := time.ParseDuration(window)
	if err != nil {
		return err
	}
	node, err := centrifuge.New(centrifuge.Config{ClientQueueMaxSize: 64 << 20, UseSingleFlight: true})
	if err != nil {
		return err
	}
	shard, err := centrifuge.NewRedisShard(node, centrifuge.RedisShardConfig{Address: redis})
	if err != nil {
		return err
	}
	broker, err := centrifuge.NewRedisBroker(node, centrifuge.RedisBrokerConfig{Shards: []*centrifuge.RedisShard{shard}})
	if err != nil {
		return err
	}
	node.SetBroker(broker)
	node.OnConnecting(func(context.Context, centrifuge.ConnectEvent) (centrifuge.ConnectReply, error) {
		return centrifuge.ConnectReply{Credentials: &centrifuge.Credentials{}, WriteDelay: delay, WriteWithTimer: delay > 0, MaxMessagesInFrame: -1, ReplyWithoutQueue: delay == 0}, nil
	})
	node.OnConnect(func(client *centrifuge.Client) {
		client.OnSubscribe(func(_ centrifuge.SubscribeEvent, reply centrifuge.SubscribeCallback) {
			reply(centrifuge.SubscribeReply{Options: centrifuge.SubscribeOptions{EnableRecovery: true}}, nil)
		})
		client.OnPublish(func(_ centrifuge.PublishEvent, reply centrifuge.PublishCallback) {
			reply(centrifuge.PublishReply{Options: centrifuge.PublishOptions{HistorySize: 1 << 18, HistoryTTL: time.Hour}}, nil)
		})
	})
	if err := node.Run(); err != nil {
		return err
	}
	// A small buffer and no reading goroutine save memory in a crowd, and cost time
	// where one client is waited for.
	crowded, readBuffer := delay >= 50*time.Millisecond, 0
	if crowded {
		readBuffer = 256
	}
	return http.ListenAndServe(address, centrifuge.NewWebsocketHandler(node, centrifuge.WebsocketConfig{
		ReadBufferSize: readBuffer, UseWriteBufferPool: true, WriteTimeout: time.Minute,
		ProcessCommandsOffReadLoop: crowded,
	}))
}

type centrifugeNode struct {
	*trial
	address string
}

func startCentrifuge(t *trial) (deployment, error) {
	redis, err := t.StartRedis()
	if err != nil {
		return nil, err
	}
	address, err := t.startPeer("centrifuge", redis, t.window.String())
	return &centrifugeNode{t, address}, err
}

// connect opens a connection, sends a first command if there is one, and returns
// once that has its reply.
func (c *centrifugeNode) connect(ctx context.Context, first *protocol.Command, onEvent func([]byte)) (send func(*protocol.Command) error, err error) {
	s, err := dialSocket(ctx, "ws://"+c.address, &websocket.DialOptions{Subprotocols: []string{"centrifuge-protobuf"}})
	if err != nil {
		return nil, err
	}
	encoder := protocol.NewProtobufCommandEncoder()
	send = func(command *protocol.Command) error {
		message, err := encoder.Encode(command)
		return errors.Join(err, s.send(message))
	}
	var replies int
	receive := func() error {
		message, err := s.read()
		for decoder := protocol.NewProtobufReplyDecoder(message); err == nil; {
			var reply *protocol.Reply
			switch reply, err = decoder.Decode(); {
			case errors.Is(err, io.EOF):
				return nil
			case reply.GetError() != nil:
				return fmt.Errorf("%v", reply.GetError())
			case reply.GetPush().GetPub() != nil:
				c.eachPacked(reply.GetPush().GetPub().Data, onEvent)
			case reply.GetId() != 0:
				replies++
				for _, recovered := range reply.GetSubscribe().GetPublications() {
					c.eachPacked(recovered.Data, onEvent)
				}
			case err == nil:
				err = send(&protocol.Command{}) // A pong.
			}
		}
		return err
	}
	awaited := 1
	if err = send(&protocol.Command{Id: 1, Connect: &protocol.ConnectRequest{}}); first != nil {
		awaited, err = 2, errors.Join(err, send(first))
	}
	for err == nil && replies < awaited {
		err = receive()
	}
	c.readLoop(ctx, "client", receive)
	return send, err
}

func (c *centrifugeNode) write(session int) (func(...[]byte) error, error) {
	send, err := c.connect(c.ctx, nil, nil)
	id := uint32(1)
	return func(events ...[]byte) error {
		id++
		return send(&protocol.Command{Id: id, Publish: &protocol.PublishRequest{Channel: strconv.Itoa(session), Data: joinPacked(events)}})
	}, err
}

func (c *centrifugeNode) view(ctx context.Context, session int, onEvent func([]byte)) error {
	_, err := c.connect(ctx, &protocol.Command{Id: 2, Subscribe: &protocol.SubscribeRequest{Channel: strconv.Itoa(session), Recover: true}}, onEvent)
	return err
}
