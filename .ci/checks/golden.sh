#!/usr/bin/env bash
# The default preset's score on fixed lines, with the real model. The project was not used to fit or tune it.
set -euo pipefail
source .ci/lib.sh
command -v jq >/dev/null || need_apt jq

# A little under the measured scores, since kernels round differently on different CPUs. Raise them with the scores.
least_right=21
least_gain=4

project=$(go mod download -json github.com/alecthomas/kong@v1.17.0 | jq -r .Dir)
results=$("$COMPLETER_BIN" eval "$project" --model HuggingFaceTB/SmolLM2-135M --presets none,learned --count 60 --fresh --json)
jq -r '.kinds[0].rows[] | "\(.preset): \(.exact_match.value)% of lines"' <<<"$results"
if ! jq -e ".kinds[0].rows[1].exact_match | .value >= $least_right and .gain.value >= $least_gain" <<<"$results" >/dev/null; then
  echo "learned must get $least_right% of the lines right, and $least_gain points more than none" >&2
  exit 1
fi
