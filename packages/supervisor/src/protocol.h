// The messages between a host and a keeper. docs/engines.md describes them. The host's half is commands.ts and
// events.ts, in core's engine/supervisor.
//
// A frame is a type, a payload length and the payload. Every number is an unsigned little-endian 32-bit word.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROTOCOL_VERSION 1
#define WORD 4
#define HEADER_SIZE (2 * WORD)
#define MAX_PAYLOAD (8 << 20) // more than the kernel lets arguments and environment take
#define MAX_CHUNK (256 << 10) // of input or output
#define TOKEN_SIZE 32

enum command_type {
  START = 1,
  INPUT,
  END_INPUT,
  FLOW,
  // Each of the rest gets one REPLY, in order.
  RESIZE,
  CANONICAL,
  MEMBERS,
  SIGNAL,
  DRAIN,
  RELEASE,
  HOLD,
  CLOSE,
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
};

enum stdio_mode { IGNORED, PIPED, MERGED, TERMINAL };

enum target { TO_LEADER, TO_GROUP, TO_TREE, TO_PIDS };

struct size {
  uint32_t cols, rows;
};

struct start {
  uint32_t grace_ms, umask, stdio[3];
  struct size size;
  char *path, *cwd;
  char **argv, **envp; // one allocation, which starts at argv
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
  uint32_t fd;             // FLOW
  uint32_t on;             // FLOW, HOLD
  uint32_t signal, target; // SIGNAL
  struct bytes rest;       // the data of INPUT; the pids of SIGNAL and RELEASE
};

uint32_t word_at(const uint8_t *bytes);

// Whether a frame may have this type and length. Asked before any memory is spent on its payload.
bool header_valid(uint32_t type, uint32_t length);

// Checks every length and range. After success the caller frees `command->start.argv`.
bool decode_command(uint32_t type, struct bytes payload, struct command *command);
