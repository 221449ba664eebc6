#include "keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "job.h"
#include "lent.h"
#include "link.h"
#include "streams.h"
#include "tree.h"
#include "util.h"

#define POLL_MS 25
#define RETRY_MS 500

static int deaths_fd;
static uint32_t grace_ms, stop_signal;
static bool held;   // the job is to end with the connection
static bool killed; // its grace is over

static void reap(void) {
  struct signalfd_siginfo death;
  if (read(deaths_fd, &death, sizeof death) > 0 || job_needs_polling()) job_reap();
}

static void kill_job(void) {
  killed = true;
  for (int64_t deadline = now_ms() + KILL_MS; !job_emptied() && now_ms() < deadline;) {
    // With no member left, the job can still have a leader: one that was released.
    if (tree_kill(NULL) && tree_has_released()) return;
    poll(&(struct pollfd){.fd = deaths_fd, .events = POLLIN}, 1, 2);
    reap();
  }
}

// Ends the job, unless it is to be let go, and says who is left of it.
static void close_job(void) {
  if (held) {
    kill_job();
    job_list();
  } else {
    link_begin(REPLY, 0);
  }
  link_close();
}

static void fault(const char *reason) {
  link_send(FAULT, reason, strlen(reason));
  kill_job();
  link_close();
}

// A keeper takes another job only when nothing at all is left of the last.
static bool start_job(const struct start *start) {
  if (job_has_children() || tree_has_released() || streams_relaying()) return false;
  streams_close();
  grace_ms = start->grace_ms;
  stop_signal = start->stop_signal;
  held = true;
  job_start(start);
  return true;
}

// Node has no pipe(2). So we make a pipe, and hold it until the host has opened its ends through /proc.
static void offer_pipe(bool wanted) {
  static int ends[2] = {-1, -1};
  close_fd(&ends[0]);
  close_fd(&ends[1]);
  bool made = wanted && pipe2(ends, O_CLOEXEC) == 0;
  link_begin(REPLY, made ? 2 : 0);
  if (!made) return;
  link_word(getpid());
  link_word(ends[0]);
}

// Gives false if the command is out of order.
static bool obey(const struct command *command) {
  switch ((enum command_type)command->type) {
  case START:
    return start_job(&command->start);
  case INPUT:
    return streams_write(command->fd, command->rest);
  case END_INPUT:
    return streams_end_input(command->fd);
  case FLOW:
    streams_set_flow(command->fd, command->on);
    break;
  case TAKE:
    streams_leave_to_host(command->fd);
    link_begin(REPLY, 0);
    break;
  case WIDEN:
    streams_widen(command->fd);
    break;
  case RESIZE:
    streams_resize(command->size);
    link_begin(REPLY, 0);
    break;
  case TERMINAL_MODES:
    link_send_word(REPLY, streams_modes());
    break;
  case MEMBERS:
    job_list();
    break;
  case SIGNAL:
    job_signal(command->signal, command->target, command->rest);
    break;
  case DRAIN:
    streams_drain();
    link_begin(REPLY, 0);
    break;
  case RELEASE:
    job_release(command->rest);
    break;
  case HOLD:
    held = command->on;
    link_begin(REPLY, 0);
    break;
  case CLOSE:
    close_job();
    break;
  case PIPE:
    offer_pipe(command->on);
    break;
  }
  return true;
}

static void receive(void) {
  struct command command;
  switch (link_receive(&command)) {
  case RECEIVED:
    if (!obey(&command)) fault("a command was out of order");
    free(command.start.envp);
    break;
  case MALFORMED:
    fault("a command was malformed");
    break;
  case HUNG_UP:
    link_close();
    break;
  }
}

// Waits for something to happen, for ever if the timeout is negative, and deals with it.
static void step(int timeout_ms) {
  enum { DEATHS = STREAMS, LINK, WATCHED };
  struct pollfd watched[WATCHED] = {
      [DEATHS] = {.fd = deaths_fd, .events = POLLIN}, [LINK] = {.fd = link_fd, .events = POLLIN}};
  streams_watch(watched);
  link_flush();
  if (job_needs_polling() && (timeout_ms < 0 || timeout_ms > POLL_MS)) timeout_ms = POLL_MS;
  if (poll(watched, WATCHED, timeout_ms) < 0) return;

  streams_serve(watched);
  if (watched[DEATHS].revents || job_needs_polling()) reap();
  if (job_emptied() && streams_ended()) streams_close();
  if (watched[LINK].revents) receive();
}

static void wait_for_empty(uint32_t timeout_ms) {
  int64_t deadline = now_ms() + timeout_ms;
  for (int64_t left; !job_emptied() && (left = deadline - now_ms()) > 0;) step(left);
}

// The host is gone, so this is the one stop that is not its to conduct.
static void stop_job(void) {
  job_signal(stop_signal, TO_TREE, (struct bytes){0});
  job_signal(SIGCONT, TO_TREE, (struct bytes){0});
  wait_for_empty(grace_ms);
  kill_job();
}

void keeper_run(int connection, int deaths, int retirements, const char *token) {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) abort();
  prctl(PR_SET_NAME, "custody-keeper");
  link_fd = connection;
  setsockopt(link_fd, SOL_SOCKET, SO_SNDBUF, &(int){MAX_CHUNK}, sizeof(int)); // which the kernel doubles
  deaths_fd = deaths;
  link_send(HELLO, token, TOKEN_SIZE);
  while (link_fd >= 0) step(-1);

  lent_close();
  streams_abandon();
  if (held && !killed && !job_emptied()) stop_job();
  streams_end_input(0);
  streams_end_input(EXTRA_IN);
  if (!job_has_children()) return;

  pid_t self = getpid();
  if (write(retirements, &self, sizeof self) < 0) close(retirements); // the helper is dead, and waits for nobody
  while (killed && !job_emptied() && !tree_kill(NULL)) wait_for_empty(RETRY_MS);
  while (job_has_children()) step(-1);
}
