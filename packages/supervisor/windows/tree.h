// The job object, and the processes in it that are still members.
#pragma once

#include "util.h"

struct member {
  DWORD pid;
  // It keeps the pid from being given out again. It is NULL for a process that we may not open.
  HANDLE handle;
};

struct members {
  struct member *items;
  size_t count;
};

// Makes the job object, which allows no process to break away. Gives NULL if that fails.
HANDLE tree_create(void);

struct members tree_members(void);
void tree_forget(struct members members);
const struct member *tree_find(struct members members, DWORD pid);

bool tree_kill_one(const struct member *member, UINT code);
// Kills all in one step, so that no new child escapes. That cannot be done once a process has been released.
bool tree_kill_whole(UINT code);

void tree_release(const struct member *member);
void tree_hold(bool held);
bool tree_is_held(void);

// Milliseconds of user and system time, of the processes that have ended too.
uint64_t tree_cpu(void);
