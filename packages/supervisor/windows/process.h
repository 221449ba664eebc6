// What can be read of one process. What cannot be read is 0, or empty.
#pragma once

#include "tree.h"

// The bytes of its working set: now, and at the most.
uint64_t process_memory(HANDLE process);
uint64_t process_peak(HANDLE process);

// Prints it as JSON. With `named`, that includes its command line.
void process_print(const struct member *member, bool named);
