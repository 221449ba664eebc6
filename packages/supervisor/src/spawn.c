#include "spawn.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "link.h"
#include "util.h"

#define OOM_SCORE "/proc/self/oom_score_adj"
#define OOM_RAISE 500
#define OOM_MAX 1000
#define STAGE_PREFIX "__CUSTODY_" // followed by the number of the one stage that gets this variable

// Where the plain calls take 16-bit ids, these take whole ones.
#ifndef SYS_setuid32
#define SYS_setuid32 SYS_setuid
#define SYS_setgid32 SYS_setgid
#endif

static pid_t hosts_group;

void spawn_in_hosts_group(void) {
  hosts_group = getpgrp();
  setpgid(0, 0);
}

void spawn_begin(void) {
  if (hosts_group) setpgid(0, hosts_group);
}

void spawn_end(void) {
  if (hosts_group) setsid();
}

static char job_score[16];
static int job_score_length;

static void choose_score(void) {
  int file = open(OOM_SCORE, O_RDONLY | O_CLOEXEC);
  int score = (read(file, job_score, sizeof job_score - 1) > 0 ? atoi(job_score) : 0) + OOM_RAISE;
  close_fd(&file);
  job_score_length = snprintf(job_score, sizeof job_score, "%d", score < OOM_MAX ? score : OOM_MAX);
}

// When memory runs out, the kernel is to pick a job before its host. A child of vfork has a score of its own.
static bool raise_score(void) {
  int file = open(OOM_SCORE, O_WRONLY | O_CLOEXEC);
  bool raised = write(file, job_score, job_score_length) > 0;
  close_fd(&file);
  return raised;
}

static bool changes_user(const struct start *start) { return start->uid != SAME_ID || start->gid != SAME_ID; }

// These are the bare system calls, since those of libc would act on the keeper's list of threads.
static bool change_user(const struct start *start) {
  // As in Node, a host that may not drop its groups may still name its own user.
  syscall(SYS_setgroups, 0, NULL);
  return (start->gid == SAME_ID || syscall(SYS_setgid32, start->gid) == 0) &&
         (start->uid == SAME_ID || syscall(SYS_setuid32, start->uid) == 0);
}

// Moves the variables of other stages to the front, and gives the rest.
static char **environment_of(const struct start *start, const struct stage *stage) {
  const size_t length = sizeof STAGE_PREFIX - 1;
  char **own = start->envp;
  for (char **at = own; *at; at++) {
    char *variable = *at;
    if (strncmp(variable, STAGE_PREFIX, length) != 0 || !isdigit((unsigned char)variable[length])) continue;
    if (atoi(variable + length) == stage - start->stages) continue;
    *at = *own;
    *own++ = variable;
  }
  return own;
}

// Runs in the keeper's memory while the keeper is suspended. Returns only on failure.
static void become_stage(const struct start *start, const struct stage *stage, const int ends[STREAMS]) {
  sigset_t none;
  sigemptyset(&none);
  umask(start->umask);
  if ((hosts_group ? setpgid(0, hosts_group) : setsid()) < 0 || chdir(start->cwd) != 0) return;
  if (start->stdio[0] == TERMINAL && ioctl(ends[0], TIOCSCTTY, 0) != 0) return;
  for (int fd = 0; fd < 3; fd++)
    if (dup2(ends[fd], fd) < 0) return;
  raise_score();
  if (changes_user(start) && !change_user(start)) return;
  // Said before the program can kill its keeper. Without this word, the host knows that it is safe to try again.
  link_send_word(FORKED, getpid());
  link_flush();
  // These numbers may be those of the link, or of each other's ends, so they are taken last and from copies.
  int copies[STREAMS];
  for (uint32_t fd = 3; fd < start->stream_count; fd++) copies[fd] = fcntl(ends[fd], F_DUPFD_CLOEXEC, STREAMS);
  for (uint32_t fd = 3; fd < start->stream_count; fd++)
    if (dup2(copies[fd], fd) < 0) return;
  sigprocmask(SIG_SETMASK, &none, NULL);
  execve(stage->path, stage->argv, environment_of(start, stage));
}

// Not posix_spawn, which cannot take a terminal, and in glibc leaves two signals ignored.
int spawn_stage(const struct start *start, const struct stage *stage, const int ends[STREAMS], pid_t *pid) {
  if (job_score_length == 0) choose_score();
  volatile int error = 0;
  pid_t child = vfork();
  if (child == 0) {
    become_stage(start, stage, ends);
    error = errno;
    _exit(127);
  }
  if (child < 0) return errno;
  if (error) waitpid(child, NULL, 0);
  // The change of user marked the memory that we shared, which would close our /proc folder to the host.
  if (changes_user(start)) prctl(PR_SET_DUMPABLE, 1);
  *pid = child;
  return error;
}
