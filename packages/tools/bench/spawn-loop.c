// The least that starting a process can cost. For each line of input it runs /bin/true and prints the milliseconds.
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

extern char **environ;

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(void) {
  while (getchar() == '\n') {
    pid_t pid;
    double began = now_ms();
    if (posix_spawn(&pid, "/bin/true", NULL, NULL, (char *[]){"/bin/true", NULL}, environ) != 0) return 1;
    waitpid(pid, NULL, 0);
    printf("%f\n", now_ms() - began);
    fflush(stdout);
  }
  return 0;
}
