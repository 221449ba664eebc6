// The keeper's ends of a job's pipes or terminal, and the relay between them and the host. The host opens a busy
// pipe for itself, through /proc. The keeper then only keeps its end open, for the time after the host's death.
#pragma once

#include <poll.h>

#include "protocol.h"

// Opens what `start` asks for, and gives the leader's descriptors. Gives 0 or an errno.
int streams_open(const struct start *start, int leader_ends[STREAMS]);

// Lets the job's user open this pipe or terminal by a name such as /dev/stderr.
void streams_give_to_user(const struct start *start, int fd);

// Closes our copies of the leader's ends, so that its exit can be seen as the end of output. A terminal's are kept
// until the leader has exited, since a program may close them all and then open /dev/tty again.
void streams_leader_started(void);
void streams_leader_exited(void);

void streams_close(void);
bool streams_ended(void);
bool streams_relaying(void); // some output has not ended, and is not left to the host

// Says what to wait for on each descriptor, and acts on what came.
void streams_watch(struct pollfd watched[STREAMS]);
void streams_serve(const struct pollfd watched[STREAMS]);

// Takes one chunk of input, and sends WRITTEN when it is gone. Both give false while a chunk is still waiting.
bool streams_write(int fd, struct bytes chunk);
bool streams_end_input(int fd);

void streams_set_flow(int fd, bool flowing);
void streams_leave_to_host(int fd);
void streams_widen(int fd);

// Relays all that has been written so far, paused or not.
void streams_drain(void);

// With the host gone, output is read so that no writer blocks or dies. Input stays open, since it may not be whole.
void streams_abandon(void);

void streams_resize(struct size size);
// 1 if the terminal assembles lines, plus 2 if it echoes.
unsigned streams_modes(void);
