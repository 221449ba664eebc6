// Runs the program of one stage, in a session of its own.
#pragma once

#include <sys/types.h>

#include "protocol.h"

// Sends FORKED if it gets so far. Gives 0 or an errno. After a failure no process is left.
int spawn_stage(const struct start *start, const struct stage *stage, const int ends[3], pid_t *pid);
