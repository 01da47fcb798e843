#!/usr/bin/env bash
# Lints the Go, tests included, and lints and type-checks the Python, JavaScript and shell scripts.
set -euo pipefail
source .ci/lib.sh

need_tool golangci-lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint
golangci-lint run --allow-parallel-runners ./...
go mod tidy -diff

need_apt shellcheck
git ls-files -z '*.sh' .ci/run .ci/full | xargs -0 shellcheck --external-sources

need_pip ruff mypy types-grpcio
# The example's unfinished line is what the README completes.
mapfile -t python < <(git ls-files '*.py' ':!examples/inventory/restock.py' ':!*_test.py')
"$CI_CACHE/venv/bin/ruff" check --no-cache "${python[@]}"
"$CI_CACHE/venv/bin/mypy" --strict --ignore-missing-imports --scripts-are-modules --cache-dir "$CI_CACHE/mypy" "${python[@]}"

need_npm typescript@7 oxlint@1
"$NODE_TOOLS/node_modules/.bin/oxlint" --deny-warnings internal/editor
"$NODE_TOOLS/node_modules/.bin/tsc" --noEmit --strict --allowJs --checkJs --target es2022 --module es2022 --moduleDetection force \
  internal/editor/playground/playground.js
