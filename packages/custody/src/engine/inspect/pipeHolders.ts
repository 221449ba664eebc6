// Tells from Linux's /proc what a process does with a pipe, which is named as `readlink` spells it: `pipe:[1234]`.
import { attempt } from "../../model/attempt.ts"
import { descriptorsOf, listProc, readProc, watchedByEpoll } from "../procfs.ts"

const EPOLLOUT = 0x4

const descriptorsFor = (pid: number, name: string): ReadonlyArray<number> =>
  [...(descriptorsOf(pid) ?? [])].flatMap(([fd, target]) => (target === name ? [fd] : []))

/** Whether the process has the pipe open. Gives true if `/proc` cannot be read. */
export const holdsPipe = (pid: number, pipe: string): boolean =>
  attempt(() => descriptorsFor(pid, pipe).length > 0) ?? true

const sleepsInWrite = (pid: number): boolean =>
  (listProc(`${pid}/task`) ?? []).some((thread) =>
    /pipe_write|pipe_wait|wait_for_space/.test(readProc(`${pid}/task/${thread}/wchan`) ?? ""),
  )

const pollsForRoom = (pid: number, fds: ReadonlyArray<number>): boolean =>
  descriptorsFor(pid, "anon_inode:[eventpoll]")
    .flatMap((epoll) => watchedByEpoll(pid, epoll, EPOLLOUT))
    .some((fd) => fds.includes(fd))

/** Whether the process has the pipe open, and waits for room in a pipe, in a blocking write or with `epoll`. */
export const waitsToWrite = (pid: number, pipe: string): boolean =>
  attempt(() => {
    const fds = descriptorsFor(pid, pipe)
    return fds.length > 0 && (sleepsInWrite(pid) || pollsForRoom(pid, fds))
  }) ?? false
