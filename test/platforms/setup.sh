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
# A kernel and programs for arm64, unpacked but not installed. This apt has its own sources and state.
fetch_arm64() {
  local apt=$tools/apt keys=/usr/share/keyrings/debian-archive-keyring.gpg
  rm -rf "$apt" && mkdir -p "$apt"/{lists/partial,archives/partial,none,root,kernel} && touch "$apt/status"
  echo "deb [signed-by=$keys] http://deb.debian.org/debian bookworm main" >"$apt/sources.list"
  local options=(-qq -o "Dir::State=$apt" -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt"
    -o "Dir::Etc::sourcelist=$apt/sources.list" -o "Dir::Etc::sourceparts=$apt/none" -o Acquire::Retries=3
    -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)")
  apt-get "${options[@]}" update
  apt-get "${options[@]}" install -y --download-only --no-install-recommends \
    bash busybox-static coreutils dash grep libatomic1 libstdc++6 perl-base procps sed
  for deb in "$apt"/archives/*.deb; do dpkg-deb -x "$deb" "$apt/root"; done
  rm -rf "$apt/root/usr/share"
  local kernel
  kernel=$(apt-cache "${options[@]}" show linux-image-cloud-arm64 | sed -nE 's/^Depends: ([^ ]+).*/\1/p')
  (cd "$apt/kernel" && apt-get "${options[@]}" download "$kernel" && dpkg-deb -x ./*.deb .)
  mkdir "$apt/arm64" && mv "$apt/root" "$apt/arm64" && mv "$apt"/kernel/boot/vmlinuz-* "$apt/arm64/kernel"
  mv "$apt/arm64" "$tools" && rm -rf "$apt"
}
if [ ! -d "$tools/arm64" ] && command -v apt-get >/dev/null; then fetch_arm64; fi

ZIG=$ZIG npm run -s build:helpers
ZIG=$ZIG bash test/platforms/windows/setup.sh
