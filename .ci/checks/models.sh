#!/usr/bin/env bash
# Runs the conformance suite on both engines, and shows that the default build needs nothing around it.
set -euo pipefail
source .ci/lib.sh
source .ci/llama.sh

need_apt gcc
go vet -tags llamacpp ./internal/model/llamacpp
go test -tags llamacpp ./internal/model ./internal/model/llamacpp

# The root holds the binary, a model and a project, and nothing that the user may write: no libraries, no /tmp and no
# home folder.
root=$(mktemp -d)
trap 'chmod -R u+w "$root" && rm -rf "$root"' EXIT
cp "$COMPLETER_BIN" "$root/completer"
"$COMPLETER_BIN" model convert internal/model/modeltest/testdata/codegen "$root/model.gguf"
mkdir "$root/project"
printf 'def total(items):\n    return sum(\n' >"$root/project/main.py"
chmod -R a=rX "$root"
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
"${as_root[@]}" env -i "$(command -v chroot)" --userspec=65534:65534 "$root" \
  /completer complete /project/main.py:2 --project /project --model /model.gguf --json | grep -q '"confidence"'
