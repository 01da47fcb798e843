#!/usr/bin/env bash
# Real clients against the real server and model: the openai package, Tabby's agent, and the playground in Chromium.
set -euo pipefail
source .ci/lib.sh

need_apt chromium
need_pip openai
need_npm tabby-agent@1.5.0 vscode-jsonrpc@8 playwright-core@1

work=$(mktemp -d)
trap 'kill "$server"; wait; rm -rf "$work"' EXIT
start_server "$work/log" "$COMPLETER_BIN" serve --model "$COMPLETER_TEST_MODEL" --project examples/inventory --session inventory \
  --store "$work/store.db" --listen 127.0.0.1:0 --http 127.0.0.1:0
COMPLETER_URL=http://$(sed -nE 's/.*msg=serving .*http=(\S+).*/\1/p' "$work/log")
export COMPLETER_URL

"$CI_CACHE/venv/bin/python" internal/editor/clients/openai_test.py "$COMPLETER_URL"
node --test --test-concurrency=1 internal/editor/clients/*.test.mjs
