#!/bin/sh
# Runs Node in a network namespace that has only loopback. An ordinary user needs a user namespace for that, and then
# drops its capabilities, since bubblewrap refuses to run with any.
if [ "$(id -u)" != 0 ]; then user="--map-current-user --keep-caps"; fi
exec unshare --net $user sh -c 'ip link set lo up && exec setpriv --ambient-caps=-all --inh-caps=-all "$@"' sh "$HOST_TESTS_NODE" "$@"
