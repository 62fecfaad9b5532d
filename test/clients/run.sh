#!/usr/bin/env bash
# Installs the pinned clients and their Node, and runs this folder's tests offline. Arguments go to Vitest.
set -euo pipefail
cd "$(dirname "$0")/../.."

pins=test/clients/programs/package.json
cache="${GRAMMAR_CLIENTS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/grammar-clients}"
for program in bwrap flock micromamba script; do
  command -v "$program" >/dev/null || { echo "These tests need Linux and $program. Install it." >&2; exit 1; }
done
mkdir -p "$cache"
cache="$(cd "$cache" && pwd)"
programs="$cache/$(sha256sum <"$pins" | cut -c1-12)"
home="$(mktemp -d)"
trap 'rm -rf "$home"' EXIT

# The system's folders come last, so that no other copy of a client is ever run.
offline() {
  env -i HOME="$home" PATH="$programs/node_modules/.bin:$cache/node22/bin:/usr/bin:/bin" \
    GRAMMAR_CLIENTS="$programs" NO_COLOR="${NO_COLOR:-}" \
    "$(command -v bwrap)" --dev-bind / / --unshare-net --die-with-parent "$@"
}

(
  flock 9
  [[ -x "$cache/node22/bin/npm" ]] || micromamba create -q -y -p "$cache/node22" -c conda-forge nodejs=22
  if [[ ! -e "$programs/installed" ]]; then
    mkdir -p "$programs"
    cp "$pins" "$programs"
    PATH="$cache/node22/bin:$PATH" npm install --prefix "$programs" --ignore-scripts --no-audit --no-fund
    # Their install scripts put the binaries in place, and may run them.
    offline npm rebuild --prefix "$programs" @anthropic-ai/claude-code opencode-ai
    touch "$programs/installed"
  fi
) 9>"$cache/lock"

offline "$(command -v node)" node_modules/vitest/vitest.mjs run --config test/clients/vitest.config.ts "$@"
