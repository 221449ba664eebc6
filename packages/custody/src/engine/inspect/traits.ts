// What sets a job's processes apart when its leader has gone: which have become daemons, and which are still at work.
import { statSync } from "node:fs"
import { Effect } from "effect"
import { attempt } from "../../model/attempt.ts"
import { isOwnProc, linkProc, listProc, readProc, readStat } from "../procfs.ts"
import type { Member, Traits } from "../Engine.ts"
import { hostPlatform, type Platform } from "../platform.ts"
import { statusOf } from "../reactions.ts"

/** A job's leaders, and its input and outputs as `/proc` spells them. An output is missing if that is not known. */
export interface Landmarks {
  readonly leaders: ReadonlyArray<number>
  readonly input: string | undefined
  readonly outputs: ReadonlyArray<string | undefined>
}

const O_ACCMODE = 3

/** By descriptor. It is `undefined` for a process that we may not inspect. */
const descriptorsOf = (pid: number): ReadonlyMap<number, string | undefined> | undefined => {
  const fds = listProc(`${pid}/fd`)
  return fds && new Map(fds.map((fd) => [fd, linkProc(`${pid}/fd/${fd}`)]))
}

const isForWriting = (pid: number, fd: number): boolean =>
  (Number.parseInt(/^flags:\s*(\d+)/m.exec(readProc(`${pid}/fdinfo/${fd}`) ?? "")?.[1] ?? "0", 8) & O_ACCMODE) !== 0

type Listed = Member & Pick<Traits, "isOrphan">

const fromProc = (members: ReadonlyArray<Listed>, { leaders, input, outputs }: Landmarks): Array<Member & Traits> => {
  const descriptors = new Map(members.map(({ pid }) => [pid, descriptorsOf(pid)]))
  const sessions = [...leaders, readStat(process.pid)?.session]
  const hasWriter = (pipe: string): boolean =>
    [...descriptors].some(([pid, fds = []]) => [...fds].some(([fd, name]) => name === pipe && isForWriting(pid, fd)))
  // A shell gives a background command /dev/null to read, and the reader of `> >(…)` a pipe that the command wrote to.
  // Some programs close that pipe once they have read all of it.
  const isFed = (pid: number, pipe: string | undefined): boolean =>
    pipe === undefined ||
    (attempt(() => statSync(`/proc/${pid}/fd/0`).isFIFO()) === true && ![input, linkProc("self/fd/0")].includes(pipe))
  return members.map((member) => {
    const [fds, stat] = [descriptors.get(member.pid), readStat(member.pid)]
    const isKnown = fds !== undefined && !outputs.includes(undefined)
    const [pipe, { ignores, switches }] = [fds?.get(0), statusOf(member.pid)]
    const fed = fds !== undefined && isFed(member.pid, pipe)
    return {
      ...member,
      hasOwnSession: stat !== undefined && !sessions.includes(stat.session),
      holdsOutput: isKnown ? [...fds.values()].some((name) => name !== undefined && outputs.includes(name)) : undefined,
      isFinishing: fed && (pipe === undefined || !hasWriter(pipe)),
      isFed: fed,
      isBackground: ignores("SIGQUIT"),
      sleepsAt: switches === undefined ? undefined : stat?.cpu,
    }
  })
}

/** `ps` shows no descriptors. A group stands in for the session, and a process that is busy for one that is finishing. */
const fromPs = async (
  members: ReadonlyArray<Listed>,
  { leaders }: Landmarks,
  run: Platform["run"],
): Promise<Array<Member & Traits>> => {
  const pids = [process.pid, ...members.map(({ pid }) => pid)]
  const { stdout } = await run("ps", ["-o", "pid=", "-o", "pgid=", "-o", "stat=", "-p", pids.join(",")])
  const rows = new Map(Array.from(stdout.matchAll(/(\d+) +(\d+) +(\S+)/g), (row) => [Number(row[1]), row]))
  const groups = [...leaders, Number(rows.get(process.pid)?.[2])]
  return members.map((member) => {
    const [, , group, state = ""] = rows.get(member.pid) ?? []
    const hasOwnSession = group !== undefined && !groups.includes(Number(group))
    return { ...member, hasOwnSession, holdsOutput: undefined, isFinishing: /^[RUD]/.test(state) }
  })
}

/** For a system that tells nothing. */
export const withoutTraits = (members: ReadonlyArray<Member>): Array<Member & Traits> =>
  members.map((member) => ({
    ...member,
    isOrphan: false,
    hasOwnSession: false,
    holdsOutput: undefined,
    isFinishing: false,
  }))

export const withTraits = (
  members: ReadonlyArray<Member>,
  landmarks: Landmarks,
  { os, run }: Pick<Platform, "os" | "run"> = hostPlatform,
): Effect.Effect<ReadonlyArray<Member & Traits>> => {
  if (members.length === 0 || os === "win32") return Effect.succeed(withoutTraits(members))
  const pids = new Set(members.map(({ pid }) => pid))
  const listed = members.map((one) => ({
    ...one,
    isOrphan: !pids.has(one.ppid) && !landmarks.leaders.includes(one.pid),
  }))
  if (os !== "linux") return Effect.promise(() => fromPs(listed, landmarks, run).catch(() => withoutTraits(members)))
  return Effect.sync(() => attempt(() => isOwnProc() && fromProc(listed, landmarks)) || withoutTraits(members))
}
