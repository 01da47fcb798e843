#!/usr/bin/env bash
# The engine compiles without cgo on each platform, and its assembly agrees with the declarations.
set -euo pipefail

for platform in {linux,darwin,windows}/{amd64,arm64} linux/riscv64; do
  echo "$platform"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build ./internal/model/cpu
done
GOARCH=arm64 go vet ./internal/kernel
