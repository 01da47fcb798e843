#!/usr/bin/env bash
# Finds the rate that one server sustains, and offers five times that. Usage: .ci/slow/overload.sh [DURATION, such as 5m]
# It compares rates, so nothing else may run meanwhile.
set -euo pipefail
source .ci/lib.sh

need_tool ghz github.com/bojand/ghz/cmd/ghz
go build -o "$COMPLETER_BIN" ./cmd/completer
"$COMPLETER_BIN" model pull "$COMPLETER_TEST_MODEL" >/dev/null

COMPLETER_TEST_OVERLOAD=${1:-20s} go test -count=1 -timeout 1h -v -run TestOverload ./deploy
