# shellcheck shell=bash
# Source this after lib.sh. It installs a build of llama.cpp that the llamacpp engine can load.

need_conda llama 'llama.cpp=9222=cpu*'
export COMPLETER_TEST_LLAMA_LIB=$CI_CACHE/llama/lib
