package service

import (
	"context"
	"net/netip"
)

type addressKey struct{}

// WithAddress records where a call comes from. Every transport does.
func WithAddress(ctx context.Context, client netip.Addr) context.Context {
	return context.WithValue(ctx, addressKey{}, client)
}

// Address returns the caller's address, as seen from before any trusted proxy.
// It is not valid for a call on a unix socket.
func Address(ctx context.Context) netip.Addr {
	client, _ := ctx.Value(addressKey{}).(netip.Addr)
	return client
}
