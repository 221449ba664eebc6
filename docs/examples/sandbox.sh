#!/usr/bin/env bash
# Usage: sandbox.sh PROJECT COMMAND…
# Runs a command in bubblewrap, with the network. It can write only to PROJECT and to a private /tmp. It cannot reach
# custody's sockets, through which it could run commands outside.
set -eu
project=$(realpath -e "$1")
shift

before=(--tmpfs /tmp)
[ -d /run/user ] && before+=(--tmpfs /run/user)
sockets=("/tmp/effect-custody-$UID-sockets")
for runtime in "${XDG_RUNTIME_DIR-}" "/run/user/$UID"; do
  [ -d "$runtime" ] || continue
  runtime=$(realpath "$runtime")
  before+=(--tmpfs "$runtime")
  sockets+=("$runtime/effect-custody")
done

# The project may hold a folder of sockets, now or later, so these are made and covered after it.
after=()
for folder in "${sockets[@]}"; do after+=(--perms 0700 --dir "$folder" --tmpfs "$folder"); done

# With OpenCode's password, or a change to its config, a command could run others outside too.
for file in "${XDG_STATE_HOME:-${HOME-}/.local/state}"/opencode/service*.json "${XDG_CONFIG_HOME:-${HOME-}/.config}"/opencode/service*.json; do
  [ ! -f "$file" ] || after+=(--ro-bind /dev/null "$(realpath "$file")")
done
for name in opencode.json opencode.jsonc .opencode; do after+=(--ro-bind-try "$project/$name" "$project/$name"); done

# Ctrl+C and a stop are for the program. If bwrap died of them, it would take the program with it.
exec env --ignore-signal=INT,QUIT,TERM bwrap --unshare-all --share-net --cap-drop ALL \
  --ro-bind / / --dev /dev --proc /proc "${before[@]}" --bind "$project" "$project" "${after[@]}" \
  -- env --default-signal=INT,QUIT,TERM "$@"
