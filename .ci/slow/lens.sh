#!/usr/bin/env bash
# On a trained model, the tuned lens must be closer to the final distribution than the logit lens, on held-out files.
set -euo pipefail
source .ci/lib.sh

go test ./internal/lens -run '^TestRealModel$' -count 1
