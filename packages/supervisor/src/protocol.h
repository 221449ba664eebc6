// The messages between a host and a keeper. ../README.md describes them. The host's half is commands.ts and
// events.ts, in packages/custody/src/engine/supervisor.
//
// A frame is a type, a payload length and the payload. Every number is an unsigned little-endian 32-bit word.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROTOCOL_VERSION 4
#define WORD 4
#define HEADER_SIZE (2 * WORD)
#define MAX_PAYLOAD (8 << 20) // more than the kernel lets arguments and environment take
#define MAX_CHUNK (256 << 10) // of input or output
#define TOKEN_SIZE 32
#define MAX_STAGES 256
#define STREAMS 5 // the three standard descriptors, an extra input and an extra output
#define EXTRA_IN 3
#define EXTRA_OUT 4
#define SAME_ID UINT32_MAX // in place of a user or group, it keeps the host's

enum command_type {
  START = 1,
  INPUT,
  END_INPUT,
  FLOW,
  // Each from here to TAKE gets one REPLY, in order.
  RESIZE,
  TERMINAL_MODES,
  MEMBERS,
  SIGNAL,
  DRAIN,
  RELEASE,
  HOLD,
  CLOSE,
  PIPE,
  TAKE,
  WIDEN,
};

enum event_type {
  HELLO = 1,
  FORKED,
  STARTED,
  FAILED,
  STDOUT,
  STDERR,
  ENDED,
  WRITTEN,
  EXITED,
  EMPTIED,
  REPLY,
  FAULT,
  USED,
  PIPE_MADE,
  LEFTOVER_HUNG_UP,
  EXTRA_OUTPUT,
};

// OPENED and APPENDED name a file that exists. HOST_0 to HOST_2 are the host's own descriptors.
enum stdio_mode { IGNORED, PIPED, MERGED, TERMINAL, OPENED, APPENDED, HOST_0, HOST_1, HOST_2 };

enum target { TO_LEADER, TO_GROUP, TO_TREE, TO_PIDS };

struct size {
  uint32_t cols, rows;
};

struct stage {
  char *path, **argv;
};

struct start {
  uint32_t grace_ms, umask, stop_signal, uid, gid, stdio[3];
  uint32_t stream_count; // 3, or more with pipes as EXTRA_IN and EXTRA_OUT
  uint32_t inodes[3]; // the low word of the inode that each of `files` must have
  char *files[3];
  struct size size;
  char *cwd;
  char **envp; // one allocation, which also holds every stage's argv
  uint32_t stage_count;
  struct stage stages[MAX_STAGES];
};

// Bytes of a payload that are still to be read.
struct bytes {
  uint8_t *at;
  size_t length;
};

// Only the fields that its type has are set. Its pointers lead into the payload.
struct command {
  uint32_t type;
  struct start start;      // START
  struct size size;        // RESIZE
  uint32_t fd;             // INPUT, END_INPUT, FLOW, TAKE, WIDEN
  uint32_t on;             // FLOW, HOLD, PIPE
  uint32_t signal, target; // SIGNAL
  struct bytes rest;       // the data of INPUT; the pids of SIGNAL and RELEASE
};

static inline bool is_input(uint32_t fd) { return fd == 0 || fd == EXTRA_IN; }

uint32_t word_at(const uint8_t *bytes);

// Whether a frame may have this type and length. Asked before any memory is spent on its payload.
bool header_valid(uint32_t type, uint32_t length);

// Checks every length and range. After success the caller frees `command->start.envp`.
bool decode_command(uint32_t type, struct bytes payload, struct command *command);
