#!/usr/bin/env bash
# Holds the tokenizer and both engines to Hugging Face's libraries, on real code and trained weights.
set -euo pipefail
source .ci/lib.sh
source .ci/llama.sh

export COMPLETER_TEST_REFERENCES=$CI_CACHE/references
recipe=$(cat scripts/make_{fixtures,references}.py | sha256sum)
if [ "$(cat "$COMPLETER_TEST_REFERENCES/recipe" 2>/dev/null)" != "$recipe" ]; then
  need_torch
  "$CI_CACHE/torch/bin/python" scripts/make_references.py "$COMPLETER_TEST_REFERENCES"
  echo "$recipe" >"$COMPLETER_TEST_REFERENCES/recipe"
fi
go test -tags llamacpp -count=1 -v -run Reference -bench Encode ./internal/model
