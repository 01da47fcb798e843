#!/usr/bin/env bash
# Real clients against the real server and model: the openai package, Tabby's agent, the playground in Chromium, the
# examples for plugin authors, and the commands of docs/plugins.md.
set -euo pipefail
source .ci/lib.sh

need_apt chromium
need_conda grpcurl grpcurl
need_pip openai grpcio grpcio-tools
need_npm tabby-agent@1.5.0 vscode-jsonrpc@8 playwright-core@1
PATH=$CI_CACHE/venv/bin:$CI_CACHE/grpcurl/bin:$PATH

work=$(mktemp -d)
trap 'kill "$server"; wait; rm -rf "$work"' EXIT
"$COMPLETER_BIN" serve --model "$COMPLETER_TEST_MODEL" --project examples/inventory --session inventory --store "$work/store.db" \
  --listen 127.0.0.1:0 --http 127.0.0.1:0 --log-format json 2>"$work/log" &
server=$!
until grep -q '"msg":"serving"' "$work/log"; do
  kill -0 "$server" || { cat "$work/log"; exit 1; }
  sleep 0.2
done
address() { grep -o "\"$1\":\"127.0.0.1:[0-9]*" "$work/log" | head -n 1 | cut -d '"' -f 4; }
COMPLETER_URL=http://$(address http)
export COMPLETER_URL

python internal/editor/clients/openai_test.py "$COMPLETER_URL"
node --test --test-concurrency=1 internal/editor/clients/*.test.mjs

# Each of the guide's three examples must find the name.
commands docs/plugins.md | sed "s/127.0.0.1:50051/$(address grpc)/" >"$work/guide.sh"
TMPDIR=$work bash -euo pipefail "$work/guide.sh" | tee "$work/output"
[ "$(grep -c count_unreserved_units "$work/output")" = 3 ]
