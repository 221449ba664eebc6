// The least that running a command can cost. For each line of input it runs `/bin/echo hi`, reads its output, and prints
// the milliseconds.
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(void) {
  while (getchar() == '\n') {
    pid_t pid;
    int ends[2];
    char output[16];
    posix_spawn_file_actions_t actions;
    double began = now_ms();
    if (pipe2(ends, O_CLOEXEC) != 0) return 1;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
    if (posix_spawn(&pid, "/bin/echo", &actions, NULL, (char *[]){"/bin/echo", "hi", NULL}, environ) != 0) return 1;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    while (read(ends[0], output, sizeof output) > 0) continue;
    close(ends[0]);
    waitpid(pid, NULL, 0);
    printf("%f\n", now_ms() - began);
    fflush(stdout);
  }
  return 0;
}
