#include "link.h"

#include <endian.h>
#include <string.h>
#include <sys/socket.h>

#include "util.h"

int link_fd = -1;

static uint8_t outbox[8192];
static size_t outbox_length;

// No signal has a handler, but being stopped and continued can still cut a transfer short.
static size_t receive_all(uint8_t *into, size_t length) {
  size_t done = 0;
  for (ssize_t count; done < length && (count = read(link_fd, into + done, length - done)) > 0;) done += count;
  return done;
}

// A failure is ignored: the commands that a dead host sent last still count, and the end of them tells of its death.
static void send_all(const uint8_t *from, size_t length) {
  for (ssize_t count; link_fd >= 0 && length > 0 && (count = send(link_fd, from, length, MSG_NOSIGNAL)) > 0;) {
    from += count;
    length -= count;
  }
}

enum reception link_receive(struct command *command) {
  static uint8_t *payload;
  uint8_t header[HEADER_SIZE];
  if (receive_all(header, sizeof header) < sizeof header) return HUNG_UP;
  uint32_t type = word_at(header), length = word_at(header + WORD);
  if (!header_valid(type, length)) return MALFORMED;

  payload = realloc(payload, length + 1);
  if (!payload) abort();
  if (receive_all(payload, length) < length) return HUNG_UP;
  return decode_command(type, (struct bytes){payload, length}, command) ? RECEIVED : MALFORMED;
}

void link_flush(void) {
  send_all(outbox, outbox_length);
  outbox_length = 0;
}

static void append(const void *bytes, size_t length) {
  if (length > sizeof outbox - outbox_length) link_flush();
  if (length > sizeof outbox) {
    send_all(bytes, length);
  } else {
    memcpy(outbox + outbox_length, bytes, length);
    outbox_length += length;
  }
}

void link_word(uint32_t word) {
  word = htole32(word);
  append(&word, WORD);
}

void link_begin(enum event_type type, size_t words) {
  link_word(type);
  link_word(words * WORD);
}

void link_send_word(enum event_type type, uint32_t word) {
  link_begin(type, 1);
  link_word(word);
}

void link_send(enum event_type type, const void *payload, size_t length) {
  link_word(type);
  link_word(length);
  append(payload, length);
}

void link_close(void) {
  link_flush();
  close_fd(&link_fd);
}
