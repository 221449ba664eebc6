// The two pipes to the host. Requests are words of UTF-16, each ended by a NUL. Answers and events are lines of JSON.
//
//   start OWN_CONSOLE MERGED PAUSE LIMIT CWD COUNT (FILE LINE)...   {"pids"}, or {"stage", "error"}
//   resume                                                          {}
//   list NAMED                                                      {"members", "cpu", "peak"}
//   signal CODE ALL COUNT PID...                                    {"reached", "refused"}
//   release COUNT PID...                                            {}
//   let-go YES                                                      {}
//
// Each request gets one answer, in order. The events are {"exited", "code"}, {"overLimit"} and {"survivors"}. The end of
// the requests ends the job, so closing a scope and the host's death are one and the same to the helper.
#pragma once

#include "util.h"

void link_open(int requests, int answers);

// The caller frees the word. Gives NULL once the host has gone.
wchar_t *link_word(void);
// Gives 0 once the host has gone.
uint64_t link_number(void);

// Adds to the line that `link_send` sends.
void link_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
void link_print_string(const wchar_t *text, size_t length);
void link_send(void);
