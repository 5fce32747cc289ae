#!/usr/bin/env bash
# Builds a release binary at the given path, for GOOS and GOARCH, with VERSION in it.
set -euo pipefail
# gRPC's tracing page is never served, and its templates would keep the linker from
# dropping unused methods: 10 MiB of them.
CGO_ENABLED=0 exec go build -tags grpcnotrace -trimpath -buildvcs=false -o "$1" \
  -ldflags "-s -w -X github.com/perch/perch/internal/cli.release=${VERSION:-}" ./cmd/perch
