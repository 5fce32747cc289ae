package redis

import (
	"context"
	"encoding/binary"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

// Subscribe implements store.Live.
func (s *Store) Subscribe(ctx context.Context, topic store.Topic, receive func(store.Message)) (cancel func()) {
	return s.subscriber.subscribe(ctx, topic, receive)
}

// Publish implements store.Live.
func (s *Store) Publish(ctx context.Context, lease store.Lease, messages []store.Message) error {
	args := []any{encodeEpoch(lease.Epoch), s.subscriber.channel(store.ToViewers(lease.Session))}
	for _, m := range messages {
		encoded := protowire.AppendString(protowire.AppendVarint([]byte{byte(m.Kind)}, m.After), m.Viewer)
		args = append(args, append(encoded, m.Frame...))
	}
	err := s.call(ctx, s.pipelineFor(lease), s.lua.publish, []string{s.key(lease.Session, "meta")}, args...).Err()
	if err == nil {
		s.subscriber.tellViewers(lease.Session, messages...)
	}
	return err
}

// decodeMessage reads what Publish or a script sent: the kind, then its content.
// Whatever it cannot read is Changed, which sends the receiver to the store.
func decodeMessage(payload []byte) store.Message {
	unreadable := store.Message{Kind: store.Changed}
	if len(payload) == 0 {
		return unreadable
	}
	m, rest := store.Message{Kind: store.Kind(payload[0])}, payload[1:]
	switch m.Kind {
	case store.Events:
		var err error
		if m.Batch, err = wire.DecodeBatch(payload); err != nil {
			return unreadable
		}
	case store.Draft, store.Reply:
		var n int
		if m.After, n = protowire.ConsumeVarint(rest); n < 0 {
			return unreadable
		}
		rest = rest[n:]
		if m.Viewer, n = protowire.ConsumeString(rest); n < 0 {
			return unreadable
		}
		m.Frame = rest[n:]
	}
	return m
}

// Attend implements store.Live.
func (s *Store) Attend(ctx context.Context, id, feed string, a store.Attendance, ttl time.Duration) (store.Session, error) {
	var encoded []byte
	if len(a.Audience) > 0 {
		encoded = append(binary.AppendUvarint(nil, a.Joins), a.Audience...)
	}
	d, err := s.describe(ctx, s.lua.attend, id, feed, encoded, ttl.Milliseconds())
	return d.Session, err
}

// Attendance implements store.Live.
func (s *Store) Attendance(ctx context.Context, id string) (map[string]store.Attendance, error) {
	reply, err := s.run(ctx, s.lua.attendance, id).StringSlice()
	feeds := map[string]store.Attendance{}
	for i := 0; i+1 < len(reply); i += 2 {
		encoded := []byte(reply[i+1])
		if joins, n := binary.Uvarint(encoded); n > 0 {
			feeds[reply[i]] = store.Attendance{Joins: joins, Audience: encoded[n:]}
		}
	}
	return feeds, err
}
