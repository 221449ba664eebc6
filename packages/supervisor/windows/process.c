#include "process.h"

#include <psapi.h>
#include <winternl.h>

#include "link.h"

static PROCESS_MEMORY_COUNTERS counters_of(HANDLE process) {
  PROCESS_MEMORY_COUNTERS counters = {0};
  if (process) K32GetProcessMemoryInfo(process, &counters, sizeof counters);
  return counters;
}

uint64_t process_memory(HANDLE process) { return counters_of(process).WorkingSetSize; }

uint64_t process_peak(HANDLE process) { return counters_of(process).PeakWorkingSetSize; }

static uint64_t milliseconds(FILETIME time) { return ((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) / 10000; }

static uint64_t cpu_of(HANDLE process) {
  FILETIME created, exited, kernel, user;
  return process && GetProcessTimes(process, &created, &exited, &kernel, &user) ? milliseconds(kernel) + milliseconds(user) : 0;
}

static PROCESS_BASIC_INFORMATION basics_of(HANDLE process) {
  typedef NTSTATUS(NTAPI * Query)(HANDLE, PROCESSINFOCLASS, void *, ULONG, ULONG *);
  Query query = (Query)(void *)GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "NtQueryInformationProcess");
  PROCESS_BASIC_INFORMATION basics = {0};
  if (process && query) query(process, ProcessBasicInformation, &basics, sizeof basics, NULL);
  return basics;
}

// The command line lies in the process's own memory. Where that is closed to us, its program has to do.
static void print_command_line(HANDLE process, const PEB *remote) {
  static wchar_t text[1 << 15];
  PEB block;
  RTL_USER_PROCESS_PARAMETERS parameters;
  if (remote && ReadProcessMemory(process, remote, &block, sizeof block, NULL) &&
      ReadProcessMemory(process, block.ProcessParameters, &parameters, sizeof parameters, NULL) &&
      ReadProcessMemory(process, parameters.CommandLine.Buffer, text, parameters.CommandLine.Length, NULL)) {
    link_print(",\"line\":");
    link_print_string(text, parameters.CommandLine.Length / sizeof *text);
    return;
  }
  DWORD length = ARRAYSIZE(text);
  link_print(",\"program\":");
  link_print_string(text, process && QueryFullProcessImageNameW(process, 0, text, &length) ? length : 0);
}

void process_print(const struct member *member, bool named) {
  PROCESS_BASIC_INFORMATION basics = basics_of(member->handle);
  link_print("{\"pid\":%lu,\"ppid\":%lu,\"cpu\":%llu,\"memory\":%llu", member->pid,
             (DWORD)basics.InheritedFromUniqueProcessId, cpu_of(member->handle), process_memory(member->handle));
  if (named) print_command_line(member->handle, basics.PebBaseAddress);
  link_print("}");
}
