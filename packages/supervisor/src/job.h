// The one job that a keeper has at a time: the leader of each stage, and what the host may do to its members.
#pragma once

#include "protocol.h"

// Sends FORKED and STARTED for each stage. If one cannot start, it kills the others and sends FAILED.
void job_start(const struct start *start);

// Collects dead children, and sends EXITED and EMPTIED when they are due.
void job_reap(void);

bool job_emptied(void);      // every leader has exited and no member is left, or there is no job
bool job_has_children(void); // released ones too

// Whether the job may empty with no SIGCHLD to say so, since a member's parent may be a released process.
bool job_needs_polling(void);

// Each sends a REPLY.
void job_list(void);
void job_signal(int signal, enum target target, struct bytes pids);
void job_release(struct bytes pids);
