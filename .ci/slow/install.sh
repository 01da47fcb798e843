#!/usr/bin/env bash
# Installs from a clone and from a release archive, deletes the clone, and completes with each in an empty home folder.
# With --all it builds the archives of every platform, and not only of this one.
set -euo pipefail
source .ci/lib.sh

need_conda deploy docker-compose kustomize goreleaser
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone -q "file://$PWD" "$work/clone"
cp -r examples/inventory "$work"

cd "$work/clone"
GOBIN=$work/installed go install ./cmd/completer
if [ "${1:-}" != --all ]; then
  sed -i "s/goos: \[.*/goos: [$(go env GOOS)]/; s/goarch: \[.*/goarch: [$(go env GOARCH)]/" .goreleaser.yaml
fi
"$CI_CACHE/deploy/bin/goreleaser" release --snapshot --clean --parallelism 1 --timeout 1h
ls dist/*.tar.gz dist/*.zip 2>/dev/null || true
mkdir "$work/unpacked"
tar -xzf dist/*_"$(go env GOOS)_$(go env GOARCH)".tar.gz -C "$work/unpacked"

cd "$work"
rm -rf clone
for completer in installed/completer unpacked/completer; do
  "$completer" --version
  HOME=$work/home XDG_CACHE_HOME='' HF_HOME='' "$completer" complete inventory/restock.py:7 --project inventory --model "$COMPLETER_TEST_MODEL" |
    grep count_unreserved_units
done
