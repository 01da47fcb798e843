#!/usr/bin/env bash
# A hundred kills during uploads on each store, and a thousand sessions beside one of 100 MB.
set -euo pipefail
source .ci/lib.sh
source .ci/postgres.sh

trap stop_postgres EXIT
start_postgres
COMPLETER_TEST_KILLS=100 COMPLETER_TEST_SCALE=1 \
  go test -count=1 -timeout 30m -v -run 'TestKilledServer|TestManySessions' ./internal/session
