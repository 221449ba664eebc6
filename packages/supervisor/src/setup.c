#include "setup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "lent.h"
#include "util.h"

static void require(bool met, const char *what) {
  if (met) return;
  printf("%s: %m\n", what);
  exit(1);
}

// The host shows this reason by itself, since it is no fault of the helper's.
static _Noreturn void decline(const char *reason) {
  printf("custody-supervisor declines: %s\n", reason);
  exit(1);
}

// A sandbox without a network, such as that of Codex, refuses these calls for Unix sockets too.
static void require_of_socket(bool met, const char *what) {
  if (!met && (errno == EPERM || errno == EACCES)) decline("this sandbox forbids sockets");
  require(met, what);
}

static void close_inherited(int first) {
  DIR *folder = opendir("/proc/self/fd");
  require(folder, "/proc/self/fd");
  for (struct dirent *entry; (entry = readdir(folder));) {
    int fd = atoi(entry->d_name);
    if (fd >= first && fd != dirfd(folder)) close(fd);
  }
  closedir(folder);
}

// Jobs inherit the default action for every signal. We block them all instead: only the host decides when a job ends,
// and a host that is itself a job needs its helper while it handles SIGTERM.
static int take_signals(void) {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, NULL);
  // The bare system call, since libc refuses to touch the signals that it reserves. All zeros means SIG_DFL.
  const uint64_t default_action[8] = {0};
  for (int signal = 1; signal < NSIG; signal++) syscall(SYS_rt_sigaction, signal, default_action, NULL, NSIG / 8);

  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

// gVisor answers SO_PEERCRED with the caller's own pid, and so the host could not be told from a job.
static void require_peer_credentials(void) {
  int pair[2], status;
  struct ucred peer;
  socklen_t size = sizeof peer;
  require_of_socket(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0, "socketpair");
  require_of_socket(getsockopt(pair[0], SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0, "SO_PEERCRED");
  pid_t child = fork();
  if (child == 0) _exit(getsockopt(pair[0], SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid != getppid());
  close(pair[0]);
  close(pair[1]);
  // A lack of processes passes, and the first job will report it.
  if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) == 0) return;
  decline("SO_PEERCRED does not name a socket's peer here, as under gVisor");
}

static void fill_randomly(char *text, size_t length) {
  int source = open("/dev/urandom", O_RDONLY);
  require(source >= 0 && read(source, text, length) == (ssize_t)length, "/dev/urandom");
  close(source);
  for (size_t i = 0; i < length; i++) text[i] = 'a' + (text[i] & 15);
}

struct helper set_up(int name_length, bool lending) {
  struct helper helper = {.host = getppid()};
  if (lending) lent_accept();
  close_inherited(lending ? FIRST_LENT + 3 : 3);
  require(chdir("/") == 0, "chdir");
  require((helper.deaths = take_signals()) >= 0, "signalfd");
  require_peer_credentials();
  require(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "PR_SET_CHILD_SUBREAPER");
  prctl(PR_SET_NAME, "custody-helper");

  // Missing without CONFIG_PROC_CHILDREN, and where /proc belongs to another pid namespace.
  char children[64];
  snprintf(children, sizeof children, "/proc/self/task/%d/children", getpid());
  require(access(children, R_OK) == 0, children);

  require(pipe2(helper.retirements, O_CLOEXEC) == 0, "pipe");
  require((helper.lifeline = fcntl(0, F_DUPFD_CLOEXEC, 0)) >= 0, "standard input");
  fill_randomly(helper.token, TOKEN_SIZE);

  // An abstract address leaves no file behind.
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  fill_randomly(address.sun_path + 1, name_length);
  helper.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  require_of_socket(helper.listener >= 0, "socket");
  socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + name_length;
  require_of_socket(bind(helper.listener, (struct sockaddr *)&address, size) == 0, "bind");
  require_of_socket(listen(helper.listener, 4096) == 0, "listen");

  int null = open("/dev/null", O_RDWR);
  require(null >= 0, "/dev/null");
  printf("custody-supervisor %d %.*s %s\n", PROTOCOL_VERSION, name_length, address.sun_path + 1, helper.token);
  fflush(stdout);
  dup2(null, 0);
  dup2(null, 1);
  close(null);
  return helper;
}
