package main

import (
	"bytes"
	"context"

	"github.com/coder/websocket"
)

// A socket is a WebSocket that closes with its context.
type socket struct {
	conn *websocket.Conn
	buf  bytes.Buffer
}

func dialSocket(ctx context.Context, url string, options *websocket.DialOptions) (*socket, error) {
	conn, _, err := websocket.Dial(ctx, url, options) //nolint:bodyclose // The connection owns it.
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(-1)
	context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
	return &socket{conn: conn}, nil
}

// read returns the next message, which is good until the next read.
func (s *socket) read() ([]byte, error) {
	_, r, err := s.conn.Reader(context.Background())
	if err != nil {
		return nil, err
	}
	s.buf.Reset()
	_, err = s.buf.ReadFrom(r)
	return s.buf.Bytes(), err
}

func (s *socket) send(message []byte) error {
	return s.conn.Write(context.Background(), websocket.MessageBinary, message)
}
