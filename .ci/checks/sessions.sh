#!/usr/bin/env bash
# The session tests on a real PostgreSQL, on full disks, and with the server killed during uploads.
set -euo pipefail
source .ci/lib.sh
source .ci/postgres.sh

# Small disks are mounted in a namespace of the script's own, which takes them away when it ends.
if [ -z "${OWN_MOUNTS:-}" ] && unshare --mount true 2>/dev/null; then
  OWN_MOUNTS=1 exec unshare --mount bash "$0"
fi

small=$(mktemp -d /tmp/completer-small.XXXXXX)
clean_up() {
  stop_postgres
  [ -z "${OWN_MOUNTS:-}" ] || umount "$small"/*
  rm -rf "$small"
}
trap clean_up EXIT
start_postgres

if [ -n "${OWN_MOUNTS:-}" ]; then
  chmod 755 "$small"
  for disk in sqlite postgres; do
    mkdir "$small/$disk"
    mount -t tmpfs -o size=2m tmpfs "$small/$disk"
  done
  chown postgres "$small/postgres"
  psql -q "$COMPLETER_TEST_POSTGRES" -c "CREATE TABLESPACE small LOCATION '$small/postgres'"
  export COMPLETER_TEST_SMALL_DISK=$small/sqlite COMPLETER_TEST_SMALL_TABLESPACE=small
else
  echo "cannot mount a small disk here, so a full one is tested only through SQLite's page limit" >&2
fi

COMPLETER_TEST_POSTGRES_CONTROL=$PWD/.ci/postgres.sh COMPLETER_TEST_KILLS=5 go test -count=1 ./internal/session
