#!/usr/bin/env bash
# The race detector, on the packages that run goroutines.
set -euo pipefail
source .ci/lib.sh

env -u COMPLETER_TEST_MODEL go test -race -short \
  ./client ./internal/access ./internal/completion/... ./internal/editor/... ./internal/eval/... ./internal/feedback \
  ./internal/lens ./internal/model/cpu ./internal/server/... ./internal/session ./internal/tune
