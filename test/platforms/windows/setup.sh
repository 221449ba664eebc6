#!/usr/bin/env bash
# Fetches the bash of MSYS, and cross-compiles the program that the suites run. Both go into .tools/windows.
set -euo pipefail
cd "$(dirname "$0")"
tools=$PWD/../.tools/windows
mkdir -p "$tools"

if [ ! -e "$tools/msys/Library/usr/bin/bash.exe" ] && command -v micromamba >/dev/null; then
  rm -rf "$tools/msys"
  micromamba create -q -y -p "$tools/msys" --platform win-64 -c conda-forge m2-bash=5.2.037.2
fi
# With the helper's flags, zig reuses the C library that it has built for the helper.
"${ZIG:-zig}" cc -target x86_64-windows-gnu -mcpu=baseline -O2 -s -municode fixtures/act.c -o "$tools/act.exe"
