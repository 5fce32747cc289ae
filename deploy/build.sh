#!/usr/bin/env bash
# Builds a release binary at the given path, for GOOS and GOARCH, with VERSION in it.
set -euo pipefail
CGO_ENABLED=0 exec go build -trimpath -buildvcs=false -o "$1" \
  -ldflags "-s -w -X github.com/perch/perch/internal/cli.release=${VERSION:-}" ./cmd/perch
