#include "discard.h"

#include "util.h"

// The pipe is the host's own end. Setting the lowest bit of the event keeps the host's event loop from hearing of a read.
static DWORD WINAPI discard(void *pipe) {
  static char ignored[64 << 10];
  HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
  for (DWORD length;;) {
    OVERLAPPED read = {.hEvent = (HANDLE)((ULONG_PTR)event | 1)};
    if (!ReadFile(pipe, ignored, sizeof ignored, NULL, &read) && GetLastError() != ERROR_IO_PENDING) return 0;
    if (!GetOverlappedResult(pipe, &read, &length, TRUE)) return 0;
  }
}

void discard_outputs(int count) {
  char byte;
  for (DWORD length; ReadFile(handle_of(0), &byte, 1, &length, NULL);) continue;
  HANDLE *readers = resize(NULL, count, sizeof *readers);
  for (int i = 0; i < count; i++) readers[i] = start_thread(discard, handle_of(3 + i));
  for (int i = 0; i < count; i++) WaitForSingleObject(readers[i], INFINITE);
}
