// Presents a session as a tree.
import { Array as Arr, Effect } from "effect"
import { attempt } from "../../model/attempt.ts"
import { errnoName } from "../../model/errno.ts"
import { signalNumber } from "../../model/signals.ts"
import type { Delivery, Member, Spec, Terminal, Tree } from "../Engine.ts"
import { listeningPorts, wantsInput } from "../inspect/index.ts"
import { type Landmarks, withTraits } from "../inspect/traits.ts"
import { ptsPath, readArgv } from "../procfs.ts"
import { reactionsOf } from "../reactions.ts"
import { Meter, withUsage } from "../usage/Meter.ts"
import { Command, frame, pidWords, signalFrame, sizeWords } from "./commands.ts"
import type { Session } from "./Session.ts"

const pairs = (words: ReadonlyArray<number>): ReadonlyArray<readonly [number, number]> =>
  Arr.chunksOf(words, 2).map(([first, second = 0]) => [first, second])

const toMember = ([pid, ppid]: readonly [number, number]): Member => ({
  pid,
  ppid,
  argv: attempt(() => readArgv(pid)) ?? [""],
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
  const listed = Effect.map(
    session.ask(() => frame(Command.members)),
    pairs,
  )
  const pids = Effect.map(listed, (members) => members.map(([pid]) => pid))
  const meter = new Meter(spec, { pids, over: () => session.over, reaped: () => session.reaped })
  const outlets = [...session.outlets.values()]
  const landmarks = (): Landmarks => ({
    leaders: session.leaders.pids,
    input: procName(io, session.input),
    outputs: outlets.map(({ pipe }) => procName(io, pipe.address?.inode ?? session.input)),
  })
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
    members: Effect.map(listed, (members) => members.map(toMember)),
    processes: Effect.map(listed, (members) => members.map(toMember).map(withUsage)),
    traits: Effect.flatMap(listed, (members) => withTraits(members.map(toMember), landmarks())),
    // Once supervision is lost, the keeper's account is incomplete.
    usage: Effect.map(meter.usage, (usage) => (session.over && !session.leaderExited ? {} : usage)),
    reactions: (signal) =>
      Effect.map(listed, (members) =>
        reactionsOf(
          members.map(([pid, ppid]) => ({ pid, ppid })),
          signal,
        ),
      ),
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
    ports: Effect.flatMap(pids, (found) => listeningPorts(found)),
    wantsInput: Effect.flatMap(pids, (found) => wantsInput(found, procName(io, session.input))),
    onDiagnostic: (listener) => session.onDiagnostic(listener),
  }
  return { tree, meter }
}
