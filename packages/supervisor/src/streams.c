#include "streams.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include "lent.h"
#include "link.h"
#include "util.h"

#define BURST 1024
#define GATHER_MS 3

// By the leader's descriptor numbers. With a terminal, ours[0] and ours[1] are copies of `terminal`, which stays open
// to the end of the job because closing it would hang up on whoever is left.
static int ours[STREAMS] = {-1, -1, -1, -1, -1}, theirs[STREAMS] = {-1, -1, -1, -1, -1}, terminal = -1;
static bool paused[STREAMS], left_to_host[STREAMS];

static uint8_t input_buffers[2][MAX_CHUNK];
static struct bytes unwritten[STREAMS];

static void read_all(void) {
  memset(paused, 0, sizeof paused);
  memset(left_to_host, 0, sizeof left_to_host);
}

static int copy_of(int fd) { return fcntl(fd, F_DUPFD_CLOEXEC, 0); }

static bool open_terminal(struct size size) {
  terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  if (terminal < 0 || unlockpt(terminal) != 0) return false;
  const char *name = ptsname(terminal);
  if (!name || (theirs[0] = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0) return false;

  struct termios settings;
  if (tcgetattr(terminal, &settings) != 0) return false;
  settings.c_iflag |= IUTF8 | IXANY | IMAXBEL | BRKINT; // as on the node engine
  if (tcsetattr(terminal, TCSANOW, &settings) != 0) return false;
  streams_resize(size);
  return (theirs[1] = copy_of(theirs[0])) >= 0 && (theirs[2] = copy_of(theirs[0])) >= 0 &&
         (ours[0] = copy_of(terminal)) >= 0 && (ours[1] = copy_of(terminal)) >= 0;
}

// The host has opened the file, and names it by that descriptor. The inode shows that it still is the same file.
static bool open_file(const struct start *start, int fd) {
  int flags = fd == 0 ? O_RDONLY : start->stdio[fd] == APPENDED ? O_WRONLY | O_APPEND : O_WRONLY;
  struct stat file;
  theirs[fd] = open(start->files[fd], flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (theirs[fd] >= 0 && fstat(theirs[fd], &file) == 0 && (uint32_t)file.st_ino == start->inodes[fd])
    return fcntl(theirs[fd], F_SETFL, flags) == 0;
  if (theirs[fd] >= 0 || (errno != EMFILE && errno != ENFILE)) errno = EBADF;
  return false;
}

void streams_give_to_user(const struct start *start, int fd) {
  if (start->uid != SAME_ID && fchown(fd, start->uid, -1) != 0) return; // only opening it by name will fail
}

static bool open_stream(const struct start *start, int fd) {
  enum stdio_mode mode = fd < 3 ? start->stdio[fd] : PIPED;
  if (mode >= HOST_0) return (theirs[fd] = lent_copy(mode - HOST_0)) >= 0;
  if (mode == OPENED || mode == APPENDED) return open_file(start, fd);
  // For writing too, by which the host tells it from the input that a shell gives a background command.
  if (mode == IGNORED) return (theirs[fd] = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0;
  if (mode == MERGED) return (theirs[fd] = copy_of(theirs[1])) >= 0;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  theirs[fd] = ends[is_input(fd) ? 0 : 1];
  ours[fd] = ends[is_input(fd) ? 1 : 0];
  streams_give_to_user(start, theirs[fd]);
  struct stat pipe;
  if (fcntl(ours[fd], F_SETFL, O_NONBLOCK) != 0 || fstat(ours[fd], &pipe) != 0) return false;
  link_begin(PIPE_MADE, 4);
  link_word(fd);
  link_word(getpid());
  link_word(ours[fd]);
  link_word(pipe.st_ino);
  return true;
}

int streams_open(const struct start *start, int leader_ends[STREAMS]) {
  bool opened = start->stdio[0] != TERMINAL || open_terminal(start->size);
  for (uint32_t fd = 0; opened && terminal < 0 && fd < start->stream_count; fd++) opened = open_stream(start, fd);
  if (opened && terminal >= 0) streams_give_to_user(start, theirs[0]);
  memcpy(leader_ends, theirs, sizeof theirs);
  read_all();
  return opened ? 0 : errno;
}

static void close_theirs(void) {
  for (int fd = 0; fd < STREAMS; fd++) close_fd(&theirs[fd]);
}

void streams_leader_started(void) {
  if (terminal < 0) close_theirs();
}

static void report_written(int fd, bool taken) {
  link_begin(WRITTEN, 2);
  link_word(fd);
  link_word(taken);
}

static void close_ours(int fd) {
  close_fd(&ours[fd]);
  if (unwritten[fd].length > 0) report_written(fd, false);
  unwritten[fd].length = 0;
}

void streams_close(void) {
  close_theirs();
  for (int fd = 0; fd < STREAMS; fd++) close_ours(fd);
  close_fd(&terminal);
}

bool streams_ended(void) { return ours[1] < 0 && ours[2] < 0 && ours[EXTRA_OUT] < 0; }

static bool is_relayed(int fd) { return !is_input(fd) && ours[fd] >= 0 && !left_to_host[fd]; }

bool streams_relaying(void) { return is_relayed(1) || is_relayed(2) || is_relayed(EXTRA_OUT); }

void streams_leave_to_host(int fd) { left_to_host[fd] = true; }

void streams_widen(int fd) { fcntl(ours[fd], F_SETPIPE_SZ, MAX_CHUNK); }

static void write_input(int fd) {
  struct bytes *rest = &unwritten[fd];
  ssize_t count = write(ours[fd], rest->at, rest->length);
  if (count < 0) {
    if (errno != EAGAIN) close_ours(fd);
    return;
  }
  rest->at += count;
  rest->length -= count;
  if (rest->length == 0) report_written(fd, true);
}

bool streams_write(int fd, struct bytes chunk) {
  if (unwritten[fd].length > 0) return false;
  unwritten[fd] = (struct bytes){memcpy(input_buffers[fd == EXTRA_IN], chunk.at, chunk.length), chunk.length};
  write_input(fd);
  return true;
}

bool streams_end_input(int fd) {
  if (unwritten[fd].length > 0) return false;
  if (terminal < 0) close_ours(fd);
  return true;
}

// A terminal gives a flood in small pieces, and waking the host for each would cost more than all else. An echo or a
// prompt is shorter than a burst, and is never kept waiting.
static bool more_is_coming(int fd, size_t length, int64_t began) {
  if (terminal < 0 || length < BURST || now_ms() - began >= GATHER_MS) return false;
  usleep(200); // Waiting in poll would make the writer wake us for every line.
  return poll(&(struct pollfd){.fd = ours[fd], .events = POLLIN}, 1, 0) > 0;
}

// Relays up to one chunk. Gives false if it found no more to read.
static bool relay(int fd) {
  static uint8_t chunk[MAX_CHUNK];
  if (!is_relayed(fd)) return false;

  size_t length = 0;
  ssize_t count = 0;
  bool ended;
  int64_t began = now_ms();
  do {
    while (length < sizeof chunk && (count = read(ours[fd], chunk + length, sizeof chunk - length)) > 0)
      length += count;
    ended = count == 0 || (count < 0 && errno != EAGAIN); // a terminal says EIO
  } while (!ended && length < sizeof chunk && more_is_coming(fd, length, began));

  if (length > 0) link_send(fd == 1 ? STDOUT : fd == 2 ? STDERR : EXTRA_OUTPUT, chunk, length);
  if (ended) {
    close_fd(&ours[fd]);
    link_send_word(ENDED, fd);
  }
  return length == sizeof chunk;
}

void streams_leader_exited(void) {
  close_theirs();
  // Usually this finds the end of output, which spares the host from asking for a drain.
  for (int fd = 1; fd < STREAMS; fd++)
    if (!paused[fd]) relay(fd);
}

void streams_drain(void) {
  for (int fd = 1; fd < STREAMS; fd++) {
    if (!is_relayed(fd)) continue;
    // No more than the pipe's capacity can have been written before now. A terminal holds less than a chunk.
    int left = fcntl(ours[fd], F_GETPIPE_SZ);
    while (relay(fd) && (left -= MAX_CHUNK) > 0) continue;
  }
}

void streams_watch(struct pollfd watched[STREAMS]) {
  for (int fd = 0; fd < STREAMS; fd++) {
    bool is_due = is_input(fd) ? unwritten[fd].length > 0 : !paused[fd] && !left_to_host[fd];
    watched[fd] = (struct pollfd){.fd = is_due ? ours[fd] : -1, .events = is_input(fd) ? POLLOUT : POLLIN};
  }
}

void streams_serve(const struct pollfd watched[STREAMS]) {
  for (int fd = 0; fd < STREAMS; fd++) {
    if (!watched[fd].revents) continue;
    if (!is_input(fd)) relay(fd);
    else if (watched[fd].revents & (POLLHUP | POLLERR)) close_ours(fd);
    else write_input(fd);
  }
  // A terminal would go on taking input that nobody can read.
  if (terminal >= 0 && streams_ended()) close_ours(0);
}

void streams_set_flow(int fd, bool flowing) { paused[fd] = !flowing; }

void streams_abandon(void) {
  memset(unwritten, 0, sizeof unwritten);
  read_all();
}

void streams_resize(struct size size) {
  if (terminal >= 0) ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_col = size.cols, .ws_row = size.rows});
}

unsigned streams_modes(void) {
  struct termios settings;
  if (tcgetattr(terminal, &settings) != 0) settings.c_lflag = ICANON | ECHO;
  return (settings.c_lflag & ICANON ? 1 : 0) | (settings.c_lflag & ECHO ? 2 : 0);
}
