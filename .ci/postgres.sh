# shellcheck shell=bash
# A throwaway PostgreSQL on a free loopback port. Source it after lib.sh, and call stop_postgres on exit.

# as_postgres PROGRAM ARGUMENT... runs one of the server's programs, which refuse to run as root.
as_postgres() {
  local programs=(/usr/lib/postgresql/*/bin/"$1") user=()
  shift
  [ "$(id -u)" != 0 ] || user=(runuser -u postgres --)
  (cd / && "${user[@]}" "${programs[-1]}" "$@")
}

# start_postgres exports COMPLETER_TEST_POSTGRES, the URL of an empty database.
start_postgres() {
  need_apt postgresql
  local port
  port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  export PGDATA
  PGDATA=$(mktemp -d /tmp/completer-postgres.XXXXXX)
  [ "$(id -u)" != 0 ] || chown postgres "$PGDATA"
  as_postgres initdb --username completer --auth trust --encoding UTF8 --no-locale --no-sync >/dev/null
  printf "listen_addresses = '127.0.0.1'\nport = %s\nunix_socket_directories = ''\n" "$port" >>"$PGDATA/postgresql.conf"
  control_postgres start
  export COMPLETER_TEST_POSTGRES="postgres://completer@127.0.0.1:$port/postgres?sslmode=disable"
}

# control_postgres start|stop|restart returns when that is done. Tests call it as: bash .ci/postgres.sh stop
control_postgres() {
  as_postgres pg_ctl "$1" --wait --silent --mode fast --log "$PGDATA/log"
}

stop_postgres() {
  [[ ${PGDATA:-} = /tmp/completer-postgres.* ]] || return 0
  control_postgres stop || true
  rm -rf "$PGDATA"
}

if [ "${BASH_SOURCE[0]}" = "$0" ]; then
  control_postgres "$1"
fi
