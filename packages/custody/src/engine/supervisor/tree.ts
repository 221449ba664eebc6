// Presents a session as a tree.
import { Array as Arr, Effect } from "effect"
import { attempt } from "../../model/attempt.ts"
import { errnoName } from "../../model/errno.ts"
import { signalNumber } from "../../model/signals.ts"
import type { Delivery, Member, Spec, Terminal, Tree } from "../Engine.ts"
import { ptsPath, readArgv } from "../procfs.ts"
import { Meter, withUsage } from "../usage/Meter.ts"
import { Command, frame, pidWords, signalFrame, sizeWords } from "./commands.ts"
import type { Session } from "./Session.ts"
import { inspectTree } from "../inspect/index.ts"

const pairs = (words: ReadonlyArray<number>): ReadonlyArray<readonly [number, number]> =>
  Arr.chunksOf(words, 2).map(([first, second = 0]) => [first, second])

const withArgv = (member: Omit<Member, "argv">): Member => ({
  ...member,
  argv: attempt(() => readArgv(member.pid)) ?? [""],
})

const toDelivery = ([leader, ...refusals]: ReadonlyArray<number>): Delivery => ({
  leader: leader === 1,
  failures: pairs(refusals).map(([pid, errno]) => ({ pid, code: errnoName(errno) })),
})

/** A terminal or a pipe of the job's, as `/proc/PID/fd` spells it. */
const procName = (io: Spec["io"], id: number): string => (io._tag === "Pty" ? ptsPath(id) : `pipe:[${id}]`)

/** A terminal that has closed gives no reply, and counts as having every mode. */
const hasMode = (session: Session, bit: number): Effect.Effect<boolean> =>
  Effect.map(
    session.ask(() => frame(Command.canonical), "output"),
    ([modes = bit]) => (modes & bit) !== 0,
  )

const terminalOf = (session: Session): Terminal => ({
  resize: ({ cols, rows }) => Effect.asVoid(session.ask(() => frame(Command.resize, sizeWords(cols, rows)), "output")),
  canonical: hasMode(session, 1),
  echoes: hasMode(session, 2),
  hasHungUp: () => session.hasHungUp,
})

/** The session must have got as far as `forked`. */
export const makeTree = (session: Session, spec: Spec): { readonly tree: Tree; readonly meter: Meter } => {
  const { io } = spec
  const list = Effect.map(
    session.ask(() => frame(Command.members)),
    (words) => pairs(words).map(([pid, ppid]) => ({ pid, ppid })),
  )
  const members = Effect.map(list, (found) => found.map(withArgv))
  const pids = Effect.map(list, (found) => found.map(({ pid }) => pid))
  const meter = new Meter(spec, { pids, isOver: () => session.over, reaped: () => session.reaped })
  const outlets = [...session.outlets.values()]
  const context = {
    leaders: session.leaders.pids,
    input: procName(io, session.input),
    outputs: () => outlets.map(({ pipe }) => procName(io, pipe.address?.inode ?? session.input)),
  }
  const tree: Tree = {
    pid: session.pid,
    engine: "supervisor",
    inputs: new Map(session.inlet === undefined ? [] : [[0, session.inlet]]),
    outputs: session.outlets,
    terminal: io._tag === "Pty" ? terminalOf(session) : undefined,
    exit: Effect.map(
      session.until(() => session.leaderExited),
      () => session.exit,
    ),
    ...inspectTree({ ...context, members, list }),
    processes: Effect.map(members, (found) => found.map(withUsage)),
    // Once supervision is lost, the keeper's account is incomplete.
    usage: Effect.map(meter.usage, (usage) => (session.over && !session.leaderExited ? {} : usage)),
    overLimit: meter.overLimit,
    emptied: session.until(() => session.phase === "emptied"),
    signal: (signal, target) => {
      const number = signalNumber(signal)
      if (number === undefined)
        return Effect.succeed({ leader: false, failures: [{ pid: session.pid, code: "EINVAL" }] })
      return Effect.map(
        session.ask(() => signalFrame(number, target)),
        toDelivery,
      )
    },
    drain: Effect.andThen(
      session.ask(() => frame(Command.drain), "output"),
      Effect.forEach(outlets, (outlet) => outlet.drain, { discard: true }),
    ),
    release: (released) => Effect.asVoid(session.release(pidWords(released))),
    setHeld: (held) => Effect.asVoid(session.setHeld(held)),
    onDiagnostic: (listener) => session.onDiagnostic(listener),
  }
  return { tree, meter }
}
