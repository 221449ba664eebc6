// A keeper's connection to the host.
//
// Reads and writes block. That cannot deadlock, because the host never stops reading, and it is what holds a job back
// while the host is busy.
#pragma once

#include "protocol.h"

extern int link_fd; // -1 once closed

enum reception { RECEIVED, HUNG_UP, MALFORMED };

// Reads one command, which is valid until the next call.
enum reception link_receive(struct command *command);

// Events are collected until `link_flush`, so that those of one moment wake the host once.
void link_send(enum event_type type, const void *payload, size_t length);
void link_begin(enum event_type type, size_t words); // to be followed by that many `link_word`
void link_word(uint32_t word);
void link_send_word(enum event_type type, uint32_t word);
void link_flush(void);

// Flushes and closes. What is sent afterwards is thrown away. The host sees the end when the helper closes its copy.
void link_close(void);
