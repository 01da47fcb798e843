#!/usr/bin/env bash
# Installs from a clone and from a release archive, deletes the clone, and completes with each in an empty home folder.
# With --all it builds the archives of every platform, and not only of this one.
set -euo pipefail
source .ci/lib.sh

need_conda deploy docker-compose kustomize goreleaser
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone -q "file://$PWD" "$work/clone"
commit=$(git rev-parse --short=12 HEAD)

cd "$work/clone"
# A machine's settings may turn off the stamp that --version prints.
export GOFLAGS=-buildvcs=true
GOBIN=$work/installed go install ./cmd/completer
if [ "${1:-}" != --all ]; then
  sed -i "s/goos: \[.*/goos: [$(go env GOOS)]/; s/goarch: \[.*/goarch: [$(go env GOARCH)]/" .goreleaser.yaml
fi
"$CI_CACHE/deploy/bin/goreleaser" release --snapshot --clean --parallelism 1 --timeout 1h
(cd dist && sha256sum --check checksums.txt)
mkdir "$work/unpacked"
tar -xzf dist/*_"$(go env GOOS)_$(go env GOARCH)".tar.gz -C "$work/unpacked"

cd "$work/unpacked"
rm -rf ../clone
for folder in "$work"/{installed,unpacked}; do
  "$folder/completer" --version | grep -E "$commit|^v[0-9.]+$"
  HOME=$folder/home XDG_CACHE_HOME='' HF_HOME='' "$folder/completer" complete examples/inventory/restock.py:7 \
    --project examples/inventory --model "$COMPLETER_TEST_MODEL" | grep count_unreserved_units
done
