// Small things that every file needs.
#pragma once

#include <io.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <windows.h>

// Running out of memory ends the helper, which ends its job.
static inline void *resize(void *items, size_t count, size_t item_size) {
  items = realloc(items, (count ? count : 1) * item_size);
  if (!items) ExitProcess(1);
  return items;
}

static inline HANDLE handle_of(int fd) { return (HANDLE)_get_osfhandle(fd); }

static inline bool has_exited(HANDLE process) { return WaitForSingleObject(process, 0) == WAIT_OBJECT_0; }

static inline HANDLE start_thread(LPTHREAD_START_ROUTINE body, void *argument) {
  HANDLE thread = CreateThread(NULL, 64 << 10, body, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
  if (!thread) ExitProcess(1);
  return thread;
}
