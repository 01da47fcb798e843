#!/usr/bin/env bash
# Presses Tab in each shell, with nothing set up but what `completer shell-completion --help` says.
set -euo pipefail
source .ci/lib.sh

need_apt zsh fish bsdutils
HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
PATH=$(dirname "$COMPLETER_BIN"):$PATH

# press SHELL SETUP types on a terminal. The last command prints zsh's script only if Tab has finished both its words.
press() {
  printf '%s\ncompleter shell-c\tz\t >~/%s\nexit\n' "$2" "${1%% *}" | timeout 60 script -qec "$1" /dev/null >/dev/null
  grep -q bashcompinit ~/"${1%% *}" || { echo "Tab does not complete in $1" >&2 && return 1; }
}

press "bash --norc -i" "eval \"\$(completer shell-completion bash)\""
press "zsh -f -i" "eval \"\$(completer shell-completion zsh)\""
fish -c 'completer shell-completion fish | source; complete -C "completer serve --log-format "' | diff - <(printf 'json\ntext\n')
