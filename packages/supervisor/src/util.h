// Small things that every file needs.
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// How long killing may take. The host waits a second, and needs a little of that to hear who survived.
#define KILL_MS 900

static inline int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline void close_fd(int *fd) {
  if (*fd >= 0) close(*fd);
  *fd = -1;
}

// Makes room for one more item in an array of `count`, by doubling it at each power of two.
// Running out of memory ends the process, which the one above it treats like any other sudden death.
static inline void *grow(void *items, size_t count, size_t item_size) {
  if (count & (count - 1)) return items;
  items = realloc(items, (count ? 2 * count : 1) * item_size);
  if (!items) abort();
  return items;
}
