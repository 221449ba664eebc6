// Decodes commands. It makes no system call, so it can be fuzzed by itself.
#include "protocol.h"

#include <stdlib.h>
#include <string.h>

#define MAX_SIGNAL 64

uint32_t word_at(const uint8_t *bytes) {
  return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static void skip(struct bytes *from, size_t count) {
  from->at += count;
  from->length -= count;
}

static bool take_word(struct bytes *from, uint32_t max, uint32_t *word) {
  if (from->length < WORD) return false;
  *word = word_at(from->at);
  skip(from, WORD);
  return *word <= max;
}

static bool take_string(struct bytes *from, char **string) {
  uint8_t *end = memchr(from->at, '\0', from->length);
  if (!end) return false;
  *string = (char *)from->at;
  skip(from, end + 1 - from->at);
  return true;
}

static bool take_strings(struct bytes *from, uint32_t count, char **strings) {
  for (uint32_t i = 0; i < count; i++)
    if (!take_string(from, &strings[i])) return false;
  return true;
}

static bool take_size(struct bytes *from, struct size *size) {
  return take_word(from, UINT16_MAX, &size->cols) && take_word(from, UINT16_MAX, &size->rows);
}

// A terminal is all three descriptors or none, and only stderr can be merged.
static bool take_stdio(struct bytes *from, uint32_t stdio[3]) {
  for (int fd = 0; fd < 3; fd++)
    if (!take_word(from, HOST_2, &stdio[fd])) return false;
  if (stdio[0] == TERMINAL) return stdio[1] == TERMINAL && stdio[2] == TERMINAL;
  return stdio[0] != MERGED && stdio[1] != MERGED && stdio[1] != TERMINAL && stdio[2] != TERMINAL;
}

static bool take_settings(struct bytes *from, struct start *start) {
  bool valid = take_word(from, INT32_MAX, &start->grace_ms) && take_word(from, 0777, &start->umask) &&
               take_word(from, MAX_SIGNAL, &start->stop_signal) && take_word(from, SAME_ID, &start->uid) &&
               take_word(from, SAME_ID, &start->gid) && take_stdio(from, start->stdio);
  for (int fd = 0; fd < 3; fd++) valid = valid && take_word(from, UINT32_MAX, &start->inodes[fd]);
  valid = valid && take_word(from, STREAMS, &start->stream_count) && start->stream_count >= 3 &&
          take_size(from, &start->size) && take_word(from, MAX_STAGES, &start->stage_count) && start->stage_count > 0;
  // A terminal, a pipeline and extra descriptors each rule out the other two.
  return valid && (start->stdio[0] == TERMINAL) + (start->stage_count > 1) + (start->stream_count > 3) <= 1;
}

static bool take_start(struct bytes *from, struct start *start) {
  uint32_t envc, argc[MAX_STAGES];
  if (!take_settings(from, start) || !take_word(from, MAX_PAYLOAD, &envc)) return false;
  size_t strings = envc;
  for (uint32_t i = 0; i < start->stage_count; i++) {
    if (!take_word(from, MAX_PAYLOAD, &argc[i]) || argc[i] == 0) return false;
    strings += argc[i];
  }
  // Each string takes a byte at least, which bounds the allocation by what was really sent.
  if (!take_string(from, &start->cwd) || !take_strings(from, 3, start->files) || strings > from->length) return false;

  start->envp = calloc(strings + 1 + start->stage_count, sizeof(char *));
  if (!start->envp) return false;
  bool valid = take_strings(from, envc, start->envp);
  char **next = start->envp + envc + 1;
  for (uint32_t i = 0; valid && i < start->stage_count; i++) {
    start->stages[i].argv = next;
    valid = take_string(from, &start->stages[i].path) && take_strings(from, argc[i], next);
    next += argc[i] + 1;
  }
  if (valid && from->length == 0) return true;
  free(start->envp);
  return false;
}

bool header_valid(uint32_t type, uint32_t length) {
  return type >= START && type <= WIDEN && length <= (type == INPUT ? WORD + MAX_CHUNK : MAX_PAYLOAD);
}

bool decode_command(uint32_t type, struct bytes payload, struct command *command) {
  *command = (struct command){.type = type, .rest = payload};
  struct bytes *rest = &command->rest;
  switch (type) {
  case START:
    return take_start(rest, &command->start);
  case INPUT:
    return take_word(rest, EXTRA_IN, &command->fd) && is_input(command->fd) && rest->length > 0 &&
           rest->length <= MAX_CHUNK;
  case END_INPUT:
    return take_word(rest, EXTRA_IN, &command->fd) && is_input(command->fd) && !rest->length;
  case FLOW:
    return take_word(rest, EXTRA_OUT, &command->fd) && !is_input(command->fd) && take_word(rest, 1, &command->on) &&
           !rest->length;
  case TAKE:
  case WIDEN:
    return take_word(rest, EXTRA_OUT, &command->fd) && !rest->length;
  case RESIZE:
    return take_size(rest, &command->size) && !rest->length;
  case SIGNAL:
    return take_word(rest, MAX_SIGNAL, &command->signal) && take_word(rest, TO_PIDS, &command->target) &&
           (command->target == TO_PIDS ? rest->length % WORD == 0 : !rest->length);
  case RELEASE:
    return rest->length % WORD == 0;
  case HOLD:
  case PIPE:
    return take_word(rest, 1, &command->on) && !rest->length;
  case TERMINAL_MODES:
  case MEMBERS:
  case DRAIN:
  case CLOSE:
    return !rest->length;
  default:
    return false;
  }
}
