#!/usr/bin/env bash
# Runs the commands of every page that checks/docs.sh does not.
set -euo pipefail
shopt -s extglob
source .ci/lib.sh

need_tool ghz github.com/bojand/ghz/cmd/ghz
bash .ci/docs.sh !(README).md docs/!(api|plugins).md

# ghz succeeds even if every call fails.
[ "$(grep -c '\[OK\]' .cache/docs/operations.md.out)" = 2 ]
