// The descendants of this process. Since it is a subreaper, orphans come to it, and none can leave the tree.
#pragma once

#include "process.h"

struct members {
  struct process *items; // parents before their children; valid until the next walk
  size_t count;
  bool settled; // false if a child died during the walk, and so may have left an orphan unseen
};

// The descendants that are alive and not released.
struct members tree_members(void);

// Sends SIGKILL to each member as soon as it is seen, so that a loop of forks cannot stay ahead. Children for which
// `spared` is true are left alone, with all below them. Gives true if there was nothing left to kill.
bool tree_kill(bool (*spared)(pid_t child));

// Holds open each pipe that is a member's standard input, until `tree_release_inputs`. While signals go round, no reader
// then takes the death of its writer for the end of its input, and no writer dies of SIGPIPE.
void tree_hold_inputs(struct members members);
void tree_release_inputs(void);

// Makes a member, and what it starts from now on, no longer count.
void tree_release(const struct process *member);
bool tree_has_released(void);
