#!/usr/bin/env bash
# Runs the pages that a new user starts with, and holds them to what they promise. slow/docs.sh runs the rest.
set -euo pipefail
source .ci/lib.sh

bash .ci/docs.sh README.md docs/{api,plugins}.md

[ "$(grep -cx 'count_unreserved_units(sku)' .cache/docs/README.md.out)" = 2 ]
[ "$(grep -c count_unreserved_units .cache/docs/plugins.md.out)" = 3 ]
alone=$("$COMPLETER_BIN" complete examples/inventory/restock.py:7 --project examples/inventory --model "$COMPLETER_TEST_MODEL" --preset none)
[[ -n $alone && $alone != *count_unreserved_units* ]]
