package redis

import (
	"context"
	"fmt"

	goredis "github.com/redis/go-redis/v9"

	"github.com/perch/perch/relay/internal/store"
)

// smallCall is the most bytes that a call may carry and still share a pipeline,
// where a large one would hold up the others.
const smallCall = 16 << 10

type pipeline = store.Group[*goredis.Cmd]

func (s *Store) pipelineFor(lease store.Lease) *pipeline {
	if lease.Unhurried {
		return &s.unhurried
	}
	return &s.prompt
}

// pipelineOf lets the calls that every session repeats ride along with a tick
// that is about to leave, since each would otherwise wake Redis by itself.
func (s *Store) pipelineOf(script *goredis.Script) *pipeline {
	switch script {
	case s.lua.describe:
		return nil // Its reply may be large.
	case s.lua.touch, s.lua.pending, s.lua.attend, s.lua.attendance:
		if s.unhurried.Gathering() {
			return &s.unhurried
		}
	}
	return &s.prompt
}

// run runs a script of the session folder.
func (s *Store) run(ctx context.Context, script *goredis.Script, id string, args ...any) *goredis.Cmd {
	keys := []string{s.key(id, "meta"), s.key(id, "log"), s.key(id, "inbox"), s.key(id, "audience"), s.key(id, "links")}
	common := []any{s.retention.Time.Milliseconds(), s.subscriber.channel(store.ToViewers(id)), s.subscriber.channel(store.ToHost(id))}
	return s.call(ctx, s.pipelineOf(script), script, keys, append(common, args...)...)
}

// call runs a script, in any pipeline with the other small calls of the moment. A
// Cluster's calls go alone, or one dead shard would hold up all the others.
func (s *Store) call(ctx context.Context, via *pipeline, script *goredis.Script, keys []string, args ...any) *goredis.Cmd {
	if via == nil || s.mode == cluster || size(args) > smallCall {
		return script.Run(ctx, s.redis, keys, args...)
	}
	words := append(make([]any, 0, 3+len(keys)+len(args)), "evalsha", script.Hash(), len(keys))
	for _, key := range keys {
		words = append(words, key)
	}
	cmd := goredis.NewCmd(ctx, append(words, args...)...)
	_ = via.Do(cmd, s.send) // Each command has its own error.
	if goredis.HasErrorPrefix(cmd.Err(), "NOSCRIPT") {
		return script.Eval(ctx, s.redis, keys, args...)
	}
	cmd.SetErr(named(cmd.Err()))
	return cmd
}

func size(args []any) (total int) {
	for _, arg := range args {
		bytes, _ := arg.([]byte)
		total += len(bytes)
	}
	return total
}

// send belongs to no one caller, so that one who leaves does not fail the rest.
func (s *Store) send(cmds []*goredis.Cmd) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	batch := s.redis.Pipeline()
	for _, cmd := range cmds {
		_ = batch.Process(ctx, cmd) // It only queues.
	}
	_, err := batch.Exec(ctx)
	return err
}

// named gives an error the name that the store's callers act on.
func named(err error) error {
	switch {
	case err == nil:
		return nil
	case goredis.IsOOMError(err):
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	case goredis.HasErrorPrefix(err, "FENCED"):
		return store.ErrFenced
	default:
		return err
	}
}

// callHook gives a call that goes alone its deadline, and names its error.
type callHook struct{}

func (callHook) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (callHook) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return next
}

func (callHook) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, cmd goredis.Cmder) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return named(next(ctx, cmd))
	}
}
