#!/usr/bin/env bash
# Lints the Go, tests included, and lints and type-checks the Python and the shell scripts.
set -euo pipefail
source .ci/lib.sh

need_tool golangci-lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint
golangci-lint run --allow-parallel-runners ./...
go mod tidy -diff

need_apt shellcheck
git ls-files -z '*.sh' .ci/run .ci/full | xargs -0 shellcheck --external-sources

need_pip ruff mypy
# The example's unfinished line is what the README completes.
mapfile -t python < <(git ls-files '*.py' ':!examples/inventory/restock.py')
"$CI_CACHE/venv/bin/ruff" check --no-cache "${python[@]}"
"$CI_CACHE/venv/bin/mypy" --strict --ignore-missing-imports --scripts-are-modules --cache-dir "$CI_CACHE/mypy" "${python[@]}"
