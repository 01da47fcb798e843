#!/usr/bin/env bash
# Runs the README's commands as they are written, on the real model, but for the tests, which .ci/run has run.
set -euo pipefail
source .ci/lib.sh

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset COMPLETER_TEST_MODEL
export GOBIN=$work/bin COMPLETER_STORE=$work/store.db CGO_ENABLED=0
PATH=$GOBIN:$PATH

{
  # shellcheck disable=SC2016 # The script expands it.
  echo 'trap '\''kill $(jobs -p); wait'\'' EXIT'
  commands README.md | grep -vx 'go test ./...' | sed 's/ &$/ \& sleep 1/'
} >"$work/readme.sh"
bash -euo pipefail "$work/readme.sh" | tee "$work/output"
[ "$(grep -cx 'count_unreserved_units(sku)' "$work/output")" = 2 ]

alone=$(bash -c "$(commands README.md | head -n 1) --preset none")
echo "$alone"
[[ -n $alone && $alone != *count_unreserved_units* ]]
