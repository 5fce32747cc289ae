package redis

import (
	"context"
	"errors"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/proto"

	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
	"github.com/perch/perch/relay/internal/wire"
)

// idLength is the length of the id at the start of each of a session's links.
const idLength = 32

func decodeCredential(record []byte) (*relayv1.Credential, error) {
	c := &relayv1.Credential{}
	return c, proto.Unmarshal(record, c)
}

// AddCredential implements store.Accounts.
func (s *Store) AddCredential(ctx context.Context, c *relayv1.Credential) (*relayv1.Credential, error) {
	id, record := c.GetSender().GetId(), wire.Marshal(c)
	args := goredis.SetArgs{Mode: "NX", Get: true}
	if expires := c.GetSender().GetExpiresUnix(); expires != 0 {
		args.ExpireAt = time.Unix(expires, 0)
	}
	if earlier, err := s.redis.SetArgs(ctx, s.prefix+"credential:"+id, record, args).Bytes(); err == nil {
		record = earlier
	} else if !errors.Is(err, goredis.Nil) {
		return nil, err
	}
	held, err := decodeCredential(record)
	if session := c.GetSessionId(); err == nil && session != "" && session == held.GetSessionId() {
		_, err = s.describeAndIndex(ctx, s.lua.link, session, id, record, held.GetSender().GetExpiresUnix()*1000)
	}
	return held, err
}

// Credential implements store.Accounts. A link that its session does not list
// could not be revoked, so it does not work either.
func (s *Store) Credential(ctx context.Context, id string) (*relayv1.Credential, error) {
	record, err := s.get(ctx, "credential:"+id)
	if record == nil || err != nil {
		return nil, err
	}
	c, err := decodeCredential(record)
	if err == nil && c.GetSessionId() != "" {
		err = s.redis.ZScore(ctx, s.key(c.GetSessionId(), "links"), id+string(record)).Err()
	}
	if errors.Is(err, goredis.Nil) {
		return nil, nil
	}
	return c, err
}

// Links implements store.Accounts.
func (s *Store) Links(ctx context.Context, session string) ([]*relayv1.Credential, error) {
	live := &goredis.ZRangeBy{Min: "(" + strconv.FormatInt(time.Now().UnixMilli(), 10), Max: "+inf"}
	members, err := s.redis.ZRangeByScore(ctx, s.key(session, "links"), live).Result()
	links := make([]*relayv1.Credential, len(members))
	for i := 0; i < len(members) && err == nil; i++ {
		links[i], err = decodeCredential([]byte(members[i][min(idLength, len(members[i])):]))
	}
	return links, err
}
