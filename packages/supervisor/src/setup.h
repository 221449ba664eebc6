// Turns a freshly started process into the helper.
#pragma once

#include <sys/types.h>

#include "protocol.h"

#define MAX_NAME_LENGTH 107 // what a socket address holds after the NUL that makes it abstract

struct helper {
  pid_t host;
  int lifeline; // what was standard input; it ends when the host dies or has no more use for us
  int listener;
  int deaths;         // a signalfd for SIGCHLD; in a keeper it reports the keeper's own children
  int retirements[2]; // a pipe for the pids of keepers that are no longer to be waited for
  // Told only to the host, and repeated by each keeper. If the helper is killed, anyone can take over its address, but
  // cannot get the host to send them a job and its secrets.
  char token[TOKEN_SIZE + 1];
};

// Prints "custody-supervisor VERSION ADDRESS TOKEN" as one line. If this machine will not do, says why and exits.
struct helper set_up(int name_length, bool lending);
