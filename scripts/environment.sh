# shellcheck shell=bash
# Sourced by the other scripts: goes to the project's root, and finds programs as the sandbox does.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/ebb
programs=$cache/programs
preset=${PRESET:-dev}
# shellcheck disable=SC2034
build=build/$preset

say() { printf '%s\n' "$*" >&2; }

# Prints a program's path. The environment stays off PATH, since it holds a Python and a linker of its own.
locate() {
  PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$programs/bin:$PATH command -v "$1"
}

# Runs a program, wherever it is.
tool() {
  local path
  path=$(locate "$1") || {
    say "$1 is missing; scripts/setup lint installs it"
    return 1
  }
  "$path" "${@:2}"
}

# Prints the project's files, with or without git.
project_files() {
  find . \( -name .git -o -name build -o -name '.*cache' -o -name __pycache__ \) -prune -o -type f -printf '%P\n' | sort
}
