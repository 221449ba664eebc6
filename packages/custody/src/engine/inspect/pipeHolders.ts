// Tells from Linux's /proc what a process does with a pipe, which is named as `readlink` spells it: `pipe:[1234]`.
import { attempt } from "../../model/attempt.ts"
import { linkProc, listProc, readProc } from "../procfs.ts"

const EPOLLOUT = 0x4

const descriptorsFor = (pid: number, name: string): ReadonlyArray<number> =>
  listProc(`${pid}/fd`)?.filter((fd) => linkProc(`${pid}/fd/${fd}`) === name) ?? []

/** Whether the process has the pipe open. It is taken to, if `/proc` fails. */
export const holdsPipe = (pid: number, pipe: string): boolean =>
  attempt(() => descriptorsFor(pid, pipe).length > 0) ?? true

const sleepsInWrite = (pid: number): boolean =>
  (listProc(`${pid}/task`) ?? []).some((thread) =>
    /pipe_write|pipe_wait|wait_for_space/.test(readProc(`${pid}/task/${thread}/wchan`) ?? ""),
  )

const pollsForRoom = (pid: number, fds: ReadonlyArray<number>): boolean =>
  descriptorsFor(pid, "anon_inode:[eventpoll]")
    .flatMap((epoll) => [...(readProc(`${pid}/fdinfo/${epoll}`)?.matchAll(/^tfd: *(\d+) events: *(\w+)/gm) ?? [])])
    .some(([, fd, events = ""]) => fds.includes(Number(fd)) && Number.parseInt(events, 16) & EPOLLOUT)

/** Whether the process has the pipe open, and waits for room in a pipe, in a blocking write or with `epoll`. */
export const waitsToWrite = (pid: number, pipe: string): boolean =>
  attempt(() => {
    const fds = descriptorsFor(pid, pipe)
    return fds.length > 0 && (sleepsInWrite(pid) || pollsForRoom(pid, fds))
  }) ?? false
