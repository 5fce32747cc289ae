package redis

import (
	"context"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"
)

// formatGate fails every call but the check's own while Redis holds another format,
// so that a node which was running when its data was upgraded cannot spoil it. Scripts
// cannot look for themselves, since in a Cluster the format is on one shard.
type formatGate struct{ found atomic.Pointer[error] }

type checkingKey struct{}

func (g *formatGate) refusal(ctx context.Context) error {
	if err := g.found.Load(); err != nil && *err != nil && ctx.Value(checkingKey{}) == nil {
		return *err
	}
	return nil
}

func (*formatGate) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (g *formatGate) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, cmd goredis.Cmder) error {
		if err := g.refusal(ctx); err != nil {
			return err
		}
		return next(ctx, cmd)
	}
}

func (g *formatGate) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []goredis.Cmder) error {
		err := g.refusal(ctx)
		if err == nil {
			return next(ctx, cmds)
		}
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
		return err
	}
}
