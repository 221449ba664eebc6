#include "lent.h"

#include <fcntl.h>
#include <unistd.h>

#include "util.h"

static int lent[3] = {-1, -1, -1};

void lent_accept(void) {
  // Bun can pass its descriptor 0 on only as 0, so that one and the pipe from the host arrive in each other's places.
  int input = dup(0);
  if (input >= 0 && dup2(FIRST_LENT, 0) == 0) dup2(input, FIRST_LENT);
  close_fd(&input);
  for (int fd = 0; fd < 3; fd++)
    if (fcntl(FIRST_LENT + fd, F_SETFD, FD_CLOEXEC) == 0) lent[fd] = FIRST_LENT + fd;
}

int lent_copy(int fd) {
  int copy = fcntl(lent[fd], F_DUPFD_CLOEXEC, 0);
  // Programs expect their standard descriptors to block, and Node sees to that for its own children too.
  if (copy >= 0) fcntl(copy, F_SETFL, fcntl(copy, F_GETFL) & ~O_NONBLOCK);
  return copy;
}

void lent_close(void) {
  for (int fd = 0; fd < 3; fd++) close_fd(&lent[fd]);
}
