package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

// The client retries for as long as it is let, so these decide how soon a
// command gives up.
const (
	// relayTimeout is for what the relay answers by itself.
	relayTimeout = 6 * time.Second
	// hostTimeout is for a host's receipt.
	hostTimeout = 30 * time.Second
)

func timeoutFlag(cmd *cobra.Command, timeout *time.Duration, initial time.Duration) {
	durationFlag(cmd.Flags(), timeout, "timeout", initial, "how long to wait for an answer")
	fromVariables(cmd.Flags(), "timeout")
}

// oneShot makes cmd run within its --timeout.
func oneShot(cmd *cobra.Command, initial time.Duration, run func(ctx context.Context, args []string) error) *cobra.Command {
	var timeout time.Duration
	timeoutFlag(cmd, &timeout, initial)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return within(cmd.Context(), timeout, func(ctx context.Context) error { return run(ctx, args) })
	}
	return cmd
}

// within runs work under a timeout, and puts a bare timeout into words.
func within(ctx context.Context, timeout time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", (*duration)(&timeout)))
	defer cancel()
	err := work(ctx)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) && errors.Unwrap(err) == nil {
		return fmt.Errorf("%w; check that the relay is up, or raise --timeout", context.Cause(ctx))
	}
	return err
}

// get is within for work that has a result.
func get[T any](ctx context.Context, timeout time.Duration, work func(context.Context) (T, error)) (result T, err error) {
	err = within(ctx, timeout, func(ctx context.Context) (err error) {
		result, err = work(ctx)
		return err
	})
	return result, err
}
