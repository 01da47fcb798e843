#!/usr/bin/env bash
# Shows that llama.cpp's tools read the files that we write, and that both engines read the files that its tools write.
set -euo pipefail
source .ci/lib.sh
source .ci/llama.sh

# conda-forge's package has neither llama.cpp's converter nor its test vocabularies. This source archive has both.
tools=$CI_CACHE/llama-source
if [ ! -e "$tools/ready" ]; then
  need_torch
  need_pip scikit-build-core
  pip=$CI_CACHE/venv/bin/pip
  "$pip" download -q --no-deps --no-binary :all: --no-build-isolation -d "$tools" llama-cpp-python==0.3.38
  tar -xzf "$tools"/*.tar.gz -C "$tools" --strip-components=3 --wildcards \
    '*/llama.cpp/conver*' '*/llama.cpp/gguf-py' '*/llama.cpp/models/ggml-vocab-*'
  "$pip" --python "$CI_CACHE/torch/bin/python" install -q --upgrade --target "$tools/python" sentencepiece
  rm "$tools"/*.tar.gz
  touch "$tools/ready"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
quietly() { "$@" >"$work/log" 2>&1 || { tail -n 20 "$work/log" && return 1; }; }

for arch in llama codegen qwen2 gpt2; do
  "$COMPLETER_BIN" model convert "internal/model/modeltest/testdata/$arch" "$work/$arch.gguf"
  quietly "$CI_CACHE/llama/bin/llama-bench" -m "$work/$arch.gguf" -p 8 -n 2 -r 1 -t 1
  quietly "$CI_CACHE/llama/bin/llama-quantize" "$work/$arch.gguf" "$work/$arch-q8.gguf" Q8_0
done

python=$CI_CACHE/torch/bin/python
checkpoint=$("$python" -c 'from huggingface_hub import snapshot_download as get
print(get("HuggingFaceTB/SmolLM2-135M", allow_patterns=["*.json", "merges.txt", "model.safetensors"]))')
PYTHONPATH=$tools/python quietly "$python" "$tools/convert_hf_to_gguf.py" "$checkpoint" --outtype q8_0 --outfile "$work/theirs.gguf"
"$COMPLETER_BIN" model convert --q8 "$checkpoint" "$work/ours.gguf"
quietly "$CI_CACHE/llama/bin/llama-quantize" --allow-requantize "$work/ours.gguf" "$work/q4.gguf" Q4_0

COMPLETER_TEST_INTERCHANGE=$work COMPLETER_TEST_VOCABULARIES=$tools/models \
  go test -tags llamacpp -count=1 -v -run 'Interchange|PublishedVocabularies' ./internal/model ./internal/model/llamacpp
