// Runs the program of one stage, in a session of its own or in the host's group.
#pragma once

#include <sys/types.h>

#include "protocol.h"

// Moves this process out of the group that it shares with the host, and has every later stage join that group.
void spawn_in_hosts_group(void);

// A keeper calls these around the starts of its stages. If they are to join the host's group, it is in that group
// meanwhile, and then leaves the session for good. A stage whose parent is in another group of the session would, by its
// exit, make the kernel hang up on the host's group if that is orphaned and has a suspended member.
void spawn_begin(void);
void spawn_end(void);

// Sends FORKED if it gets so far. Gives 0 or an errno. After a failure no process is left.
int spawn_stage(const struct start *start, const struct stage *stage, const int ends[STREAMS], pid_t *pid);
