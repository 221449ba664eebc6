#include "job.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "link.h"
#include "streams.h"
#include "tree.h"
#include "util.h"

static pid_t leader;
static bool leader_reaped = true, emptied = true, has_children;

// Runs in the keeper's memory while the keeper is suspended. Returns only on failure.
static void become_leader(const struct start *start, const int ends[3]) {
  sigset_t none;
  sigemptyset(&none);
  umask(start->umask);
  if (setsid() < 0 || chdir(start->cwd) != 0) return;
  if (start->stdio[0] == TERMINAL && ioctl(ends[0], TIOCSCTTY, 0) != 0) return;
  for (int fd = 0; fd < 3; fd++)
    if (dup2(ends[fd], fd) < 0) return;
  // Said before the program can kill its keeper. Without this word, the host knows that it is safe to try again.
  link_send_word(FORKED, getpid());
  link_flush();
  sigprocmask(SIG_SETMASK, &none, NULL);
  execve(start->path, start->argv, start->envp);
}

// Gives 0 or an errno. Not posix_spawn, which cannot take a terminal, and in glibc leaves two signals ignored.
static int spawn_leader(const struct start *start, const int ends[3]) {
  volatile int error = 0;
  pid_t pid = vfork();
  if (pid == 0) {
    become_leader(start, ends);
    error = errno;
    _exit(127);
  }
  if (pid < 0) return errno;
  if (error) waitpid(pid, NULL, 0);
  leader = pid;
  return error;
}

void job_start(const struct start *start) {
  int ends[3];
  int error = streams_open(start, ends);
  if (!error) error = spawn_leader(start, ends);
  if (error) {
    streams_close();
    link_send_word(FAILED, error);
    return;
  }
  leader_reaped = emptied = false;
  has_children = true;

  struct process process = {0};
  struct stat input = {0};
  int folder = process_open(leader, &process);
  close_fd(&folder);
  fstat(ends[0], &input);
  streams_leader_started();
  link_begin(STARTED, 2);
  link_word(process.started);
  link_word(start->stdio[0] == TERMINAL ? input.st_rdev : input.st_ino);
}

static bool only_released_are_left(void) {
  if (!tree_has_released()) return false;
  struct members members = tree_members();
  return members.count == 0 && members.settled;
}

void job_reap(void) {
  int status;
  pid_t pid;
  while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
    if (pid != leader || leader_reaped || WIFSTOPPED(status)) continue;
    leader_reaped = true;
    streams_leader_exited();
    link_begin(EXITED, 2);
    link_word(WIFEXITED(status) ? WEXITSTATUS(status) : 0);
    link_word(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  }
  has_children = pid == 0;
  if (!emptied && leader_reaped && (!has_children || only_released_are_left())) {
    emptied = true;
    link_begin(EMPTIED, 0);
  }
}

bool job_emptied(void) { return emptied; }

bool job_has_children(void) { return has_children; }

bool job_needs_polling(void) { return !emptied && leader_reaped && tree_has_released(); }

static struct members current_members(void) { return emptied ? (struct members){0} : tree_members(); }

void job_list(void) {
  struct members members = current_members();
  link_begin(REPLY, 2 * members.count);
  for (size_t i = 0; i < members.count; i++) {
    link_word(members.items[i].pid);
    link_word(members.items[i].parent);
  }
}

static bool is_listed(pid_t pid, struct bytes pids) {
  for (size_t at = 0; at < pids.length; at += WORD)
    if (word_at(pids.at + at) == (uint32_t)pid) return true;
  return false;
}

static bool is_leader(const struct process *member) { return member->pid == leader && !leader_reaped; }

static bool is_targeted(const struct process *member, enum target target, struct bytes pids) {
  if (target == TO_LEADER) return is_leader(member);
  if (target == TO_GROUP) return member->group == leader;
  return target == TO_TREE || is_listed(member->pid, pids);
}

// Gives 0 or an errno. Of a member that has had the signal with its group, it only asks whether it was allowed.
static int signal_member(struct process *member, int signal, bool group_signalled) {
  int folder = process_reopen(member);
  if (folder < 0) return ESRCH;
  int error = process_signal(folder, member->pid, group_signalled && member->group == leader ? 0 : signal);
  close(folder);
  return error;
}

void job_signal(int signal, enum target target, struct bytes pids) {
  // Listed first, so that what a handler starts in answer to the signal does not get it too.
  struct members members = current_members();
  // A signal to a group also reaches a child that is being forked at that moment. The number is provably the job's
  // for as long as the leader is not reaped.
  bool by_group = (target == TO_GROUP || target == TO_TREE) && !leader_reaped && !tree_has_released();
  if (by_group) kill(-leader, signal);

  bool leader_took_it = false;
  struct refusal {
    pid_t pid;
    int error;
  } *refusals = NULL;
  size_t count = 0;
  for (size_t i = 0; i < members.count; i++) {
    struct process *member = &members.items[i];
    if (!is_targeted(member, target, pids)) continue;
    int error = signal_member(member, signal, by_group);
    if (is_leader(member)) leader_took_it = !error;
    if (!error || error == ESRCH) continue;
    refusals = grow(refusals, count, sizeof *refusals);
    refusals[count++] = (struct refusal){member->pid, error};
  }

  link_begin(REPLY, 1 + 2 * count);
  link_word(leader_took_it);
  for (size_t i = 0; i < count; i++) {
    link_word(refusals[i].pid);
    link_word(refusals[i].error);
  }
  free(refusals);
}

void job_release(struct bytes pids) {
  struct members members = current_members();
  for (size_t i = 0; i < members.count; i++)
    if (is_listed(members.items[i].pid, pids)) tree_release(&members.items[i]);
  job_reap();
  link_begin(REPLY, 0);
}
