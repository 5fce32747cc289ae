package redis

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/perch/perch/relay/internal/store"
	"github.com/perch/perch/relay/internal/wire"
)

// description is the reply of a script that describes a session.
type description struct {
	store.Session
	// expires is set, in Unix milliseconds, by a script that has moved it.
	expires  int64
	snapshot store.Snapshot
}

func (s *Store) describe(ctx context.Context, script *goredis.Script, id string, args ...any) (d description, err error) {
	const fields = 8
	reply, err := s.run(ctx, script, id, args...).Slice()
	if err != nil || len(reply) < fields || text(reply[0]) == "" {
		return d, err
	}
	d.Session = store.Session{
		Owner: text(reply[0]), Epoch: decodeEpoch(text(reply[1])), Writer: text(reply[2]),
		Head: wire.DecodeCursor([]byte(text(reply[3]))), First: uint64(number(reply[4])),
		Updated: time.UnixMilli(number(reply[5])), Online: time.Duration(number(reply[6])) * time.Millisecond,
	}
	d.expires = number(reply[7])
	for i, event := range reply[fields:] {
		if i > 0 {
			d.snapshot.Pins = append(d.snapshot.Pins, []byte(text(event)))
		} else if text(event) != "" {
			d.snapshot.State = []byte(text(event))
		}
	}
	return d, nil
}

// Scripts only compare epochs for equality, so one string is enough.
func encodeEpoch(e store.Epoch) string {
	if e == (store.Epoch{}) {
		return ""
	}
	return strconv.FormatUint(e.Run, 10) + "." + strconv.FormatUint(e.Attempt, 10) + "." + e.RunID
}

func decodeEpoch(encoded string) (e store.Epoch) {
	if parts := strings.SplitN(encoded, ".", 3); len(parts) == 3 {
		e.Run, _ = strconv.ParseUint(parts[0], 10, 64)
		e.Attempt, _ = strconv.ParseUint(parts[1], 10, 64)
		e.RunID = parts[2]
	}
	return e
}

// Session implements store.Logs.
func (s *Store) Session(ctx context.Context, id string) (store.Session, error) {
	d, err := s.describe(ctx, s.lua.describe, id, "")
	return d.Session, err
}

// Snapshot implements store.Logs.
func (s *Store) Snapshot(ctx context.Context, id string) (store.Session, store.Snapshot, error) {
	d, err := s.describe(ctx, s.lua.describe, id, "snapshot")
	return d.Session, d.snapshot, err
}

// Claim implements store.Logs.
func (s *Store) Claim(ctx context.Context, lease store.Lease, was store.Session) (store.Session, error) {
	return s.describeAndIndex(ctx, s.lua.claim, lease.Session,
		encodeEpoch(lease.Epoch), lease.Online.Milliseconds(), lease.Owner, encodeEpoch(was.Epoch), was.Head.Seq)
}

// Touch implements store.Logs.
func (s *Store) Touch(ctx context.Context, lease store.Lease) (store.Session, error) {
	return s.describeAndIndex(ctx, s.lua.touch, lease.Session, encodeEpoch(lease.Epoch), lease.Online.Milliseconds())
}

// describeAndIndex also puts the session in its owner's list. That key is in
// another slot, so it cannot change in the same script.
func (s *Store) describeAndIndex(ctx context.Context, script *goredis.Script, id string, args ...any) (store.Session, error) {
	d, err := s.describe(ctx, script, id, args...)
	if err == nil && d.Owner != "" {
		err = s.call(ctx, &s.prompt, s.lua.index, []string{s.indexKey(d.Owner)}, id, d.Updated.UnixMilli(),
			max(d.expires, time.Now().Add(s.retention.Time).UnixMilli())).Err()
	}
	return d.Session, err
}

func (s *Store) indexKey(user string) string { return s.prefix + "sessions:" + user }

// Append implements store.Logs.
func (s *Store) Append(ctx context.Context, lease store.Lease, a wire.Append) (store.Session, error) {
	marks := a.Marks()
	args := []any{
		encodeEpoch(lease.Epoch), lease.Online.Milliseconds(), lease.Epoch.RunID, a.Prev.Seq, a.Last.Seq, a.Encode(nil),
		a.Base != nil, s.retention.Bytes, marks.State, fmt.Sprint(marks.Keep),
	}
	for seq, event := range marks.Pins {
		args = append(args, seq, event)
	}
	d, err := s.describe(ctx, s.lua.append, lease.Session, args...)
	if d.Head == a.Last {
		s.subscriber.tellViewers(lease.Session, store.Message{Kind: store.Events, Batch: a.Batch})
	}
	return d.Session, err
}

// Extend implements store.Logs.
func (s *Store) Extend(ctx context.Context, lease store.Lease, b wire.Batch) (bool, error) {
	id := lease.Session
	stored, err := s.call(ctx, s.pipelineFor(lease), s.lua.extend, []string{s.key(id, "meta"), s.key(id, "log")},
		encodeEpoch(lease.Epoch), b.Last.Seq, b.Encode(nil), time.Now().UnixMilli(), s.subscriber.channel(store.ToViewers(id))).Bool()
	if stored {
		s.subscriber.tellViewers(id, store.Message{Kind: store.Events, Batch: b})
	}
	return stored, err
}

// Delete implements store.Logs.
func (s *Store) Delete(ctx context.Context, id, owner string) error {
	if err := s.run(ctx, s.lua.delete, id).Err(); err != nil {
		return err
	}
	return s.redis.ZRem(ctx, s.indexKey(owner), id).Err()
}

// Count implements store.Logs.
func (s *Store) Count(ctx context.Context, user string) (int, error) {
	count, err := s.redis.ZCard(ctx, s.indexKey(user)).Result()
	return int(count), err
}

// List implements store.Logs. It clears the index of sessions that have gone.
func (s *Store) List(ctx context.Context, user string, after store.Place, limit int) ([]store.Listed, error) {
	query := &goredis.ZRangeBy{Min: "-inf", Max: "+inf", Count: int64(limit)}
	if after != (store.Place{}) {
		query.Max = strconv.FormatInt(after.Millis, 10)
	}
	var page []store.Listed
	for len(page) < limit {
		members, err := s.redis.ZRevRangeByScoreWithScores(ctx, s.indexKey(user), query).Result()
		if err != nil {
			return nil, err
		}
		listed, err := s.describeAll(ctx, members)
		if err != nil {
			return nil, err
		}
		for _, l := range listed {
			if l.Owner != user {
				if err := s.redis.ZRem(ctx, s.indexKey(user), l.Place.ID).Err(); err != nil {
					return nil, err
				}
				continue
			}
			if query.Offset++; l.Place.Follows(after) {
				page, after = append(page, l), l.Place
			}
		}
		if len(members) < limit {
			break
		}
	}
	return page[:min(limit, len(page))], nil
}

func (s *Store) describeAll(ctx context.Context, members []goredis.Z) ([]store.Listed, error) {
	listed := make([]store.Listed, len(members))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, member := range members {
		group.Go(func() error {
			place := store.Place{Millis: int64(member.Score), ID: text(member.Member)}
			d, err := s.describe(ctx, s.lua.describe, place.ID, "state")
			listed[i] = store.Listed{Session: d.Session, Place: place, State: d.snapshot.State}
			return err
		})
	}
	return listed, group.Wait()
}
