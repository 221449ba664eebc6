#include "job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "link.h"
#include "spawn.h"
#include "streams.h"
#include "tree.h"
#include "util.h"

// Each stage has a leader, whose pid also names the stage's session and group, unless those are the host's.
static struct leader {
  pid_t pid;
  bool reaped;
} leaders[MAX_STAGES];
static size_t leader_count, leaders_left;
static bool emptied = true, has_children;

// What the processes that we have reaped used, together with all that they reaped.
static struct timeval reaped_cpu;
static long largest_kib;

static void announce(const struct start *start, pid_t leader, int input_end) {
  struct process process = {0};
  struct stat input = {0};
  int folder = process_open(leader, &process);
  close_fd(&folder);
  fstat(input_end, &input);
  link_begin(STARTED, 2);
  link_word(process.started);
  link_word(start->stdio[0] == TERMINAL ? input.st_rdev : input.st_ino);
}

// Starts the stages in order, each reading a pipe from the one before. Gives 0 or an errno.
static int start_stages(const struct start *start, const int ends[STREAMS]) {
  int error = 0, upstream = -1;
  spawn_begin();
  while (!error && leader_count < start->stage_count) {
    int joint[2] = {-1, -1};
    bool last = leader_count + 1 == start->stage_count;
    if (!last && pipe2(joint, O_CLOEXEC) != 0) error = errno;
    if (!last && !error) streams_give_to_user(start, joint[0]);
    int own[STREAMS] = {leader_count == 0 ? ends[0] : upstream, last ? ends[1] : joint[1], ends[2], ends[3], ends[4]};
    pid_t pid;
    if (!error) error = spawn_stage(start, &start->stages[leader_count], own, &pid);
    if (!error) {
      leaders[leader_count++] = (struct leader){pid, false};
      announce(start, pid, ends[0]);
    }
    close_fd(&upstream);
    close_fd(&joint[1]);
    upstream = joint[0];
  }
  spawn_end();
  close_fd(&upstream);
  return error;
}

// Kills the stages that came before one that could not start.
static void undo_start(void) {
  for (int64_t deadline = now_ms() + KILL_MS; now_ms() < deadline; poll(NULL, 0, 1)) {
    tree_kill(NULL);
    pid_t pid;
    while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0) continue;
    if (!(has_children = pid == 0)) return;
  }
}

void job_start(const struct start *start) {
  int ends[STREAMS];
  leader_count = largest_kib = 0;
  timerclear(&reaped_cpu);
  int error = streams_open(start, ends);
  if (!error) error = start_stages(start, ends);
  if (error) {
    if (leader_count > 0) undo_start();
    leader_count = 0;
    streams_close();
    link_send_word(FAILED, error);
    return;
  }
  leaders_left = leader_count;
  emptied = false;
  has_children = true;
  streams_leader_started();
}

// The leader that has this pid and is not yet reaped, if any.
static struct leader *living_leader(pid_t pid) {
  for (size_t i = 0; i < leader_count; i++)
    if (leaders[i].pid == pid && !leaders[i].reaped) return &leaders[i];
  return NULL;
}

static bool is_stage_group(pid_t group) {
  for (size_t i = 0; i < leader_count; i++)
    if (leaders[i].pid == group) return true;
  return false;
}

static void count_usage(const struct rusage *usage) {
  timeradd(&reaped_cpu, &usage->ru_utime, &reaped_cpu);
  timeradd(&reaped_cpu, &usage->ru_stime, &reaped_cpu);
  if (usage->ru_maxrss > largest_kib) largest_kib = usage->ru_maxrss;
}

static void send_usage(void) {
  link_begin(USED, 3);
  link_word(reaped_cpu.tv_sec);
  link_word(reaped_cpu.tv_usec);
  link_word(largest_kib);
}

static bool only_released_are_left(void) {
  if (!tree_has_released()) return false;
  struct members members = tree_members();
  return members.count == 0 && members.settled;
}

void job_reap(void) {
  int status;
  pid_t pid;
  struct rusage usage;
  bool hung_up = false;
  while ((pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
    if (WIFSTOPPED(status)) continue;
    count_usage(&usage);
    struct leader *leader = living_leader(pid);
    hung_up |= !leader && WIFSIGNALED(status) && WTERMSIG(status) == SIGHUP;
    if (!leader) continue;
    leader->reaped = true;
    if (--leaders_left == 0) streams_leader_exited();
    link_begin(EXITED, 3);
    link_word(WIFEXITED(status) ? WEXITSTATUS(status) : 0);
    link_word(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    link_word(leader - leaders);
  }
  has_children = pid == 0;
  if (hung_up && !emptied && leaders_left == 0) link_begin(LEFTOVER_HUNG_UP, 0);
  if (!emptied && leaders_left == 0 && (!has_children || only_released_are_left())) {
    emptied = true;
    send_usage();
    link_send_word(EMPTIED, tree_has_released());
  }
}

bool job_emptied(void) { return emptied; }

bool job_has_children(void) { return has_children; }

bool job_needs_polling(void) { return !emptied && leaders_left == 0 && tree_has_released(); }

static struct members current_members(void) { return emptied ? (struct members){0} : tree_members(); }

void job_list(void) {
  job_reap(); // so that the host hears of a death before it gets a list without that member
  struct members members = current_members();
  if (!emptied) send_usage();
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

static bool is_leader(const struct process *member) { return living_leader(member->pid) != NULL; }

static bool is_targeted(const struct process *member, enum target target, struct bytes pids) {
  if (target == TO_LEADER) return is_leader(member);
  if (target == TO_GROUP) return is_leader(member) || is_stage_group(member->group);
  return target == TO_TREE || is_listed(member->pid, pids);
}

// Gives 0 or an errno. Of a member that has had the signal with its group, it only asks whether it was allowed.
static int signal_member(struct process *member, int signal, bool group_signalled) {
  int folder = process_reopen(member);
  if (folder < 0) return ESRCH;
  int error = process_signal(folder, member->pid, group_signalled && living_leader(member->group) ? 0 : signal);
  close(folder);
  return error;
}

void job_signal(int signal, enum target target, struct bytes pids) {
  // Listed first, so that what a handler starts in answer to the signal does not get it too.
  struct members members = current_members();
  if (signal != SIGCONT) tree_hold_inputs(members);
  // A signal to a group also reaches a child that is being forked at that moment. The number is provably the job's
  // for as long as the leader is not reaped.
  bool by_group = (target == TO_GROUP || target == TO_TREE) && !tree_has_released();
  for (size_t i = 0; by_group && i < leader_count; i++)
    if (!leaders[i].reaped) kill(-leaders[i].pid, signal);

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
    if (is_leader(member)) leader_took_it |= !error;
    if (!error || error == ESRCH) continue;
    refusals = grow(refusals, count, sizeof *refusals);
    refusals[count++] = (struct refusal){member->pid, error};
  }
  tree_release_inputs();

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
