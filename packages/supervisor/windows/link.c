#include "link.h"

#include <stdarg.h>
#include <stdio.h>
#include <wchar.h>

static HANDLE from_host, to_host;

static char *line;
static size_t line_length, line_room;

void link_open(int requests, int answers) {
  from_host = handle_of(requests);
  to_host = handle_of(answers);
}

static int next_byte(void) {
  static unsigned char buffer[4096];
  static DWORD length, at;
  while (at == length) {
    at = length = 0;
    if (!ReadFile(from_host, buffer, sizeof buffer, &length, NULL)) return -1;
  }
  return buffer[at++];
}

wchar_t *link_word(void) {
  wchar_t *word = NULL;
  for (size_t length = 0;; length++) {
    if (length % 256 == 0) word = resize(word, length + 256, sizeof *word);
    int low = next_byte(), high = next_byte();
    if (low < 0 || high < 0) break;
    word[length] = (wchar_t)(low | high << 8);
    if (word[length] == 0) return word;
  }
  free(word);
  return NULL;
}

uint64_t link_number(void) {
  wchar_t *word = link_word();
  uint64_t number = word ? wcstoull(word, NULL, 10) : 0;
  free(word);
  return number;
}

void link_print(const char *format, ...) {
  enum { LONGEST = 256 };
  if (line_room - line_length < LONGEST) line = resize(line, line_room = 2 * line_room + LONGEST, 1);
  va_list values;
  va_start(values, format);
  int length = vsnprintf(line + line_length, LONGEST, format, values);
  va_end(values);
  if (length < 0 || length >= LONGEST) ExitProcess(1);
  line_length += length;
}

void link_print_string(const wchar_t *text, size_t length) {
  link_print("\"");
  for (size_t i = 0; i < length; i++) {
    if (text[i] >= ' ' && text[i] <= '~' && text[i] != '"' && text[i] != '\\') link_print("%c", (char)text[i]);
    else link_print("\\u%04x", text[i]);
  }
  link_print("\"");
}

// A write fails only if the host has gone, which the next read tells.
void link_send(void) {
  link_print("\n");
  DWORD written;
  WriteFile(to_host, line, (DWORD)line_length, &written, NULL);
  line_length = 0;
}
