# shellcheck shell=bash
# Shared by the CI scripts, which run from the repository's root. Each function installs only what is missing.

export CI_CACHE=${CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/completer-ci}
export COMPLETER_BIN=${COMPLETER_BIN:-$CI_CACHE/bin/completer}
export COMPLETER_TEST_MODEL=${COMPLETER_TEST_MODEL:-HuggingFaceTB/SmolLM2-135M}
export PATH=$CI_CACHE/bin:$PATH
mkdir -p "$CI_CACHE/bin"

# need_apt PACKAGE...
need_apt() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  local elevate=()
  [ "$(id -u)" = 0 ] || elevate=(sudo)
  "${elevate[@]}" apt-get update -qq
  "${elevate[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# need_tool NAME PACKAGE builds a command at the version that tools/NAME/go.mod pins.
need_tool() {
  command -v "$1" >/dev/null || go -C "tools/$1" build -o "$CI_CACHE/bin/$1" "$2"
}

# need_conda NAME PACKAGE... installs conda-forge packages into $CI_CACHE/NAME.
need_conda() {
  local prefix=$CI_CACHE/$1
  shift
  [ "$(cat "$prefix/.installed" 2>/dev/null)" = "$*" ] && return
  rm -rf "$prefix"
  micromamba create -q -y -p "$prefix" -c conda-forge "$@"
  echo "$*" >"$prefix/.installed"
}

# need_torch installs the reference implementation, as $CI_CACHE/torch/bin/python.
need_torch() {
  need_conda torch python=3.12 pytorch-cpu transformers
}

# need_pip PACKAGE... installs into the virtual environment $CI_CACHE/venv.
need_pip() {
  [ -x "$CI_CACHE/venv/bin/pip" ] || python3 -m venv "$CI_CACHE/venv"
  "$CI_CACHE/venv/bin/pip" install -q --disable-pip-version-check "$@"
}

# need_npm PACKAGE@VERSION... installs into $NODE_TOOLS.
export NODE_TOOLS=$CI_CACHE/node
need_npm() {
  mkdir -p "$NODE_TOOLS"
  npm ls --silent --prefix "$NODE_TOOLS" "$1" >/dev/null || npm install --silent --no-audit --prefix "$NODE_TOOLS" "$@"
}

# start_server LOG COMMAND... runs a `completer serve` in the background as $server, and returns when it is ready.
start_server() {
  : >"$1"
  "${@:2}" 2>"$1" &
  server=$!
  until grep -qE 'msg"?[=:]"?serving' "$1"; do
    kill -0 "$server" 2>/dev/null || { cat "$1" >&2 && return 1; }
    sleep 0.1
  done
}

# run_scripts FILE... runs each script, and says how long it took.
run_scripts() {
  local script start
  for script in "$@"; do
    echo "== $script"
    start=$SECONDS
    bash "$script"
    echo "== $script took $((SECONDS - start)) s"
  done
}
