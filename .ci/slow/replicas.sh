#!/usr/bin/env bash
# Three replicas behind HAProxy with PostgreSQL, under ghz: kills one, restarts the database, and restarts all in turn.
set -euo pipefail
source .ci/lib.sh
source .ci/postgres.sh

need_apt haproxy openssl
need_tool ghz github.com/bojand/ghz/cmd/ghz
go build -o "$COMPLETER_BIN" ./cmd/completer

trap stop_postgres EXIT
start_postgres
COMPLETER_TEST_REPLICAS=1 go test -count=1 -timeout 8m -v -run TestReplicas ./deploy
