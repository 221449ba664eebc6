#include "tree.h"

#include <wchar.h>

static HANDLE job;
static bool held = true;

// A process cannot leave a job object, so a released one is put in a job object of its own, inside ours. Its future
// descendants are born in that too.
static struct release {
  DWORD pid;
  HANDLE process, inner_job;
} *releases;
static size_t release_count;

// While every process is ours to end, Windows ends them all when the helper dies, however it dies.
static bool set_limits(void) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {0};
  if (held && release_count == 0) limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  return SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
}

HANDLE tree_create(void) {
  job = CreateJobObjectW(NULL, NULL);
  return job && set_limits() ? job : NULL;
}

static bool is_in(HANDLE process, HANDLE some_job) {
  BOOL inside = FALSE;
  return some_job && IsProcessInJob(process, some_job, &inside) && inside;
}

static bool is_released(struct member member) {
  for (size_t i = 0; i < release_count; i++) {
    if (releases[i].pid == member.pid || (member.handle && is_in(member.handle, releases[i].inner_job))) return true;
  }
  return false;
}

// Windows starts one of these for each console, and ends it when the console's last process has gone.
static bool is_console_host(HANDLE process) {
  static const wchar_t name[] = L"\\conhost.exe";
  wchar_t system[MAX_PATH], image[MAX_PATH];
  DWORD image_length = MAX_PATH;
  UINT length = GetSystemDirectoryW(system, MAX_PATH);
  return length > 0 && length < MAX_PATH && QueryFullProcessImageNameW(process, 0, image, &image_length) &&
         _wcsnicmp(image, system, length) == 0 && _wcsicmp(image + length, name) == 0;
}

static JOBOBJECT_BASIC_PROCESS_ID_LIST *list_pids(void) {
  JOBOBJECT_BASIC_PROCESS_ID_LIST *list = NULL;
  for (DWORD size = 1024;; size *= 4) {
    list = resize(list, size, 1);
    if (QueryInformationJobObject(job, JobObjectBasicProcessIdList, list, size, NULL)) {
      if (list->NumberOfProcessIdsInList >= list->NumberOfAssignedProcesses || size > 1 << 20) return list;
    } else if (GetLastError() != ERROR_MORE_DATA) {
      ExitProcess(1);
    }
  }
}

static HANDLE open_process(DWORD pid) {
  DWORD least = PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE;
  DWORD all = least | PROCESS_QUERY_INFORMATION | PROCESS_VM_READ | PROCESS_TERMINATE | PROCESS_SET_QUOTA;
  HANDLE process = OpenProcess(all, FALSE, pid);
  return process ? process : OpenProcess(least, FALSE, pid);
}

// Gives whether one of the listed processes had ended before it was looked at.
static bool gather(struct members *members) {
  JOBOBJECT_BASIC_PROCESS_ID_LIST *list = list_pids();
  const ULONG_PTR *pids = list->ProcessIdList;
  members->items = resize(members->items, list->NumberOfProcessIdsInList, sizeof *members->items);
  bool missed = false;
  for (DWORD i = 0; i < list->NumberOfProcessIdsInList; i++) {
    struct member one = {(DWORD)pids[i], open_process((DWORD)pids[i])};
    // The pid may have passed to a stranger since the listing.
    bool gone = one.handle ? !is_in(one.handle, job) || has_exited(one.handle) : GetLastError() != ERROR_ACCESS_DENIED;
    missed |= gone;
    if (!gone && !is_released(one) && !(one.handle && is_console_host(one.handle))) members->items[members->count++] = one;
    else if (one.handle) CloseHandle(one.handle);
  }
  free(list);
  return missed;
}

// A process that ended during a listing may have left a child that is not in it, so an empty one is taken again.
struct members tree_members(void) {
  struct members members = {0};
  for (int round = 0; gather(&members) && members.count == 0 && round < 16; round++) continue;
  return members;
}

void tree_forget(struct members members) {
  for (size_t i = 0; i < members.count; i++) {
    if (members.items[i].handle) CloseHandle(members.items[i].handle);
  }
  free(members.items);
}

const struct member *tree_find(struct members members, DWORD pid) {
  for (size_t i = 0; i < members.count; i++) {
    if (members.items[i].pid == pid) return &members.items[i];
  }
  return NULL;
}

// Windows also refuses to end a process that is already ending, which has its exit code by then.
bool tree_kill_one(const struct member *member, UINT code) {
  DWORD status;
  return member->handle &&
         (TerminateProcess(member->handle, code) || (GetExitCodeProcess(member->handle, &status) && status != STILL_ACTIVE));
}

bool tree_kill_whole(UINT code) { return release_count == 0 && TerminateJobObject(job, code); }

// If the inner job object cannot be had, the process is still let go, but its descendants stay members.
void tree_release(const struct member *member) {
  struct release release = {member->pid, open_process(member->pid), CreateJobObjectW(NULL, NULL)};
  if (release.process && release.inner_job) AssignProcessToJobObject(release.inner_job, release.process);
  releases = resize(releases, release_count + 1, sizeof *releases);
  releases[release_count++] = release;
  set_limits();
}

void tree_hold(bool value) {
  held = value;
  set_limits();
}

bool tree_is_held(void) { return held; }

uint64_t tree_cpu(void) {
  JOBOBJECT_BASIC_ACCOUNTING_INFORMATION account = {0};
  QueryInformationJobObject(job, JobObjectBasicAccountingInformation, &account, sizeof account, NULL);
  return (account.TotalUserTime.QuadPart + account.TotalKernelTime.QuadPart) / 10000;
}
