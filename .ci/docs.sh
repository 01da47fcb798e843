#!/usr/bin/env bash
# Runs the sh blocks of Markdown pages. Usage: .ci/docs.sh PAGE...
#
# A page is one script, which ends at the first command that fails. It runs in a fresh copy of the checkout with an empty
# home folder, and docs.sed lists every way in which it differs from what is written. It may take for granted a server
# with the session "inventory", and the projects that `prepare` makes. What it prints is kept in .cache/docs/PAGE.out.
set -euo pipefail
source .ci/lib.sh
source .ci/llama.sh

need_apt openssl
need_conda grpcurl grpcurl
need_pip grpcio grpcio-tools

# The path is always the same, because Go's build cache is keyed by it.
root=$PWD
work=$root/.cache/docs
rm -rf "$work"
mkdir -p "$work"
export tiny=$work/tiny.gguf
"$COMPLETER_BIN" model convert internal/model/modeltest/testdata/llama "$tiny" >/dev/null
model=$("$COMPLETER_BIN" model pull "$COMPLETER_TEST_MODEL")

# These are not the default ports, so that a page never deletes a session of your own server.
export port=${DOCS_PORT:-51451}
export COMPLETER_LISTEN=127.0.0.1:$port COMPLETER_SERVER=127.0.0.1:$port COMPLETER_HTTP=127.0.0.1:$((port + 1))
export COMPLETER_MODEL=$COMPLETER_TEST_MODEL GOBIN=$work/home/bin
PATH=$GOBIN:$(dirname "$COMPLETER_BIN"):$CI_CACHE/venv/bin:$CI_CACHE/grpcurl/bin:$PATH
eval "$(go env | grep -E '^(GOENV|GOCACHE|GOMODCACHE)=' | sed 's/^/export /')"
export HOME=$work/home
unset COMPLETER_STORE COMPLETER_TEST_MODEL XDG_CACHE_HOME XDG_DATA_HOME HF_HOME

# project FOLDER PACKAGE... copies packages of Go's library.
project() {
  mkdir -p "$1"
  (cd "$(go env GOROOT)/src" && cp -r --no-preserve=mode "${@:2}" "$1")
}

prepare() {
  rm -rf "$work/checkout" "$HOME"
  mkdir -p "$work/checkout" "$HOME/.cache/huggingface/completer"
  cp -rs "$(dirname "$model")" "$HOME/.cache/huggingface/completer"
  git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$work/checkout"
  cd "$work/checkout"
  git init -q
  sed -i "s/:50051/:$port/" deploy/ghz/complete.json
  ln -s "$CI_CACHE/llama" llama
  for folder in "$PWD"/{src,corpus,wheels/a,fit/a} "$HOME/src/shop"; do project "$folder" text; done
  for folder in "$PWD"/{wheels/b,dev/b} "$HOME/src/billing"; do project "$folder" archive/tar/{reader,writer,common}.go; done
}

# serve COMMAND... replaces the running server, and returns when the new one is ready.
serve() {
  stop_serving
  start_server "$work/serve.log" "$@"
}

stop_serving() {
  [ -z "${server:-}" ] || { kill "$server" && wait "$server"; }
}

# script PAGE joins continued lines, and drops comments, so that docs.sed sees one command on a line.
script() {
  awk '/^ *```/ { inside = $1 == "```sh"; next } inside' "$1" |
    sed -E ':a; /\\$/ { N; s/\\\n *//; ba }; s/^ +//; s/ +# .*//' | sed -E -f "$root/.ci/docs.sed"
}

for page in "$@"; do
  commands=$(script "$page")
  [ -n "$commands" ] || continue
  echo "-- $page"
  (
    prepare
    trap stop_serving EXIT
    serve completer serve --project examples/inventory --session inventory
    # shellcheck disable=SC2064 # It is the page's name now that is wanted.
    trap "echo '$page fails at:' \"\$BASH_COMMAND\" >&2" ERR
    eval "$commands"
  ) </dev/null | tee "$work/${page##*/}.out"
done
