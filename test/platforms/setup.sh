#!/usr/bin/env bash
# Fetches into .tools what npm does not have, and cross-compiles the helpers. `npm run test:platforms` runs this first.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=$PWD/test/platforms/.tools
mkdir -p "$tools"

ZIG=${ZIG:-$(command -v zig || echo "$tools/zig/bin/zig")}
if ! command -v "$ZIG" >/dev/null; then
  command -v micromamba >/dev/null || { echo "These tests need zig 0.15, or micromamba to fetch it." >&2 && exit 1; }
  micromamba create -q -y -p "$tools/zig" -c conda-forge zig=0.15.2
fi
ZIG=$ZIG npm run -s build:helpers
