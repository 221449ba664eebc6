// The helper. Its parent is the host, and it forks a keeper for each connection that the host makes:
//
//   host -- helper -+- keeper -- leader -- ...
//                   +- keeper -- leader -- ...
//
// It is a subreaper too, so a job that kills its keeper falls to the helper, which kills it. It exits once its standard
// input has ended and every keeper has exited or retired.
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "keeper.h"
#include "lent.h"
#include "link.h"
#include "setup.h"
#include "spawn.h"
#include "tree.h"
#include "util.h"

struct keeper {
  pid_t pid;      // 0 once reaped
  int connection; // held so that the host hears of a keeper's death only after its job's; -1 once retired
};

static struct helper helper;
static struct keeper *keepers;
static size_t keeper_count;

static struct keeper *find_keeper(pid_t pid) {
  for (size_t i = 0; i < keeper_count; i++)
    if (keepers[i].pid == pid) return &keepers[i];
  return NULL;
}

static bool is_keeper(pid_t pid) { return find_keeper(pid) != NULL; }

static bool any_keeper_working(void) {
  for (size_t i = 0; i < keeper_count; i++)
    if (keepers[i].connection >= 0) return true;
  return false;
}

// Anyone can reach the socket, a sandboxed job included. Only the host may have things started through it.
static bool is_host(int connection) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == helper.host &&
         peer.pid == getppid() && peer.uid == geteuid();
}

static _Noreturn void become_keeper(int connection) {
  for (size_t i = 0; i < keeper_count; i++) close_fd(&keepers[i].connection);
  close(helper.listener);
  close(helper.lifeline);
  close(helper.retirements[0]);
  keeper_run(connection, helper.deaths, helper.retirements[1], helper.token);
  _exit(0);
}

static void admit(void) {
  int connection = accept4(helper.listener, NULL, NULL, SOCK_CLOEXEC);
  if (connection < 0) {
    if (errno != EAGAIN) poll(NULL, 0, 10); // out of descriptors or memory: do not spin
    return;
  }
  if (!is_host(connection)) {
    close(connection);
    return;
  }
  pid_t pid = fork();
  if (pid == 0) become_keeper(connection);
  if (pid < 0) {
    link_fd = connection;
    link_send_word(FAILED, errno);
    link_close();
    return;
  }
  keepers = grow(keepers, keeper_count, sizeof *keepers);
  keepers[keeper_count++] = (struct keeper){pid, connection};
}

// Gives true if a keeper died before its work was done.
static bool reap(void) {
  bool lost = false;
  int status;
  for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
    struct keeper *keeper = find_keeper(pid);
    if (!keeper) continue;
    if (WIFSTOPPED(status)) {
      kill(pid, SIGCONT); // or a job could put itself out of reach by stopping its keeper
    } else {
      keeper->pid = 0;
      lost |= status != 0;
    }
  }
  return lost;
}

static void bury(void) {
  struct signalfd_siginfo death;
  if (read(helper.deaths, &death, sizeof death) < 0) return;
  if (reap()) {
    for (int64_t deadline = now_ms() + KILL_MS; now_ms() < deadline;) {
      bool none_left = tree_kill(is_keeper);
      if (!reap() && none_left) break;
      poll(NULL, 0, 1);
    }
  }
  for (struct keeper *dead; (dead = find_keeper(0));) {
    close_fd(&dead->connection);
    *dead = keepers[--keeper_count];
  }
}

static void retire(void) {
  pid_t pid;
  struct keeper *keeper = read(helper.retirements[0], &pid, sizeof pid) == sizeof pid ? find_keeper(pid) : NULL;
  if (keeper) close_fd(&keeper->connection);
}

int main(int argc, char **argv) {
  bool joining = argc == 3 && strcmp(argv[2], "join") == 0;
  bool lending = joining || (argc == 3 && strcmp(argv[2], "lend") == 0);
  int name_length = argc == 2 || lending ? atoi(argv[1]) : 0;
  if (name_length < 1 || name_length > MAX_NAME_LENGTH) {
    puts("usage: custody-supervisor ADDRESS_LENGTH [lend|join] (effect-custody starts this by itself)");
    return 2;
  }
  if (joining) spawn_in_hosts_group();
  helper = set_up(name_length, lending);
  while (helper.lifeline >= 0 || any_keeper_working()) {
    struct pollfd watched[] = {
        {.fd = helper.deaths, .events = POLLIN},
        {.fd = helper.retirements[0], .events = POLLIN},
        {.fd = helper.listener, .events = POLLIN},
        {.fd = helper.lifeline, .events = POLLIN},
    };
    if (poll(watched, 4, -1) < 0) continue;
    if (watched[0].revents) bury();
    if (watched[1].revents) retire();
    if (watched[2].revents) admit();
    if (watched[3].revents) {
      close_fd(&helper.lifeline);
      close_fd(&helper.listener);
      lent_close();
    }
  }
  return 0;
}
