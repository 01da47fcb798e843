#!/usr/bin/env bash
# Lints the API, and fails if it is unformatted or its generated Go is stale. With --write, it mends both.
set -euo pipefail
source .ci/lib.sh

need_tool buf github.com/bufbuild/buf/cmd/buf
need_tool protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
need_tool protoc-gen-go-grpc google.golang.org/grpc/cmd/protoc-gen-go-grpc

if [ "${1:-}" = --write ]; then
  buf format --write
  buf generate
fi

buf lint
buf format --diff --exit-code

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
buf generate --output "$fresh"
if ! diff -ru --exclude '*.proto' proto "$fresh/proto"; then
  echo "the generated code is stale: run .ci/checks/proto.sh --write" >&2
  exit 1
fi
