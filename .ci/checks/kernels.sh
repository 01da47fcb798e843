#!/usr/bin/env bash
# The assembly is what its generator writes, and the engine passes its tests on every set of kernels that can run here.
set -euo pipefail
source .ci/lib.sh

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
go -C internal/kernel/gen vet .
go -C internal/kernel/gen run . -folder "$fresh"
for file in "$fresh"/*; do
  cmp "$file" "internal/kernel/${file##*/}" || {
    echo "run: go generate ./internal/kernel" >&2
    exit 1
  }
done

unset COMPLETER_TEST_MODEL
# The kernels' own tests cover every set in one run. The engine's use one at a time.
COMPLETER_KERNELS=portable go test -count=1 -short ./internal/model/cpu
if [ "$(go env GOARCH)" = amd64 ]; then
  COMPLETER_KERNELS=avx2 go test -count=1 ./internal/model/cpu
  need_apt qemu-user
  # A processor with AVX2 alone shows that no later instruction has crept into that set.
  COMPLETER_KERNELS=avx2 go test -count=1 -exec "qemu-x86_64 -cpu max,-avx512f" ./internal/kernel
  COMPLETER_KERNELS=neon GOARCH=arm64 go test -count=1 -short -exec "qemu-aarch64 -cpu neoverse-n1" \
    ./internal/kernel ./internal/model/cpu
fi
