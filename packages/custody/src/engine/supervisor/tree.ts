// Presents a keeper's job as a tree.
import { Array as Arr, Effect } from "../../effect.ts"
import { attempt } from "../../model/attempt.ts"
import { errnoName } from "../../model/errno.ts"
import { signalNumber } from "../../model/signals.ts"
import type { Delivery, Member, Spec, Terminal, Tree } from "../Engine.ts"
import { ptsPath, readArgv } from "../procfs.ts"
import { Meter, withUsage } from "../usage/Meter.ts"
import { Command, frame, pidWords, signalFrame, sizeWords } from "./commands.ts"
import type { KeeperJob } from "./KeeperJob.ts"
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
const hasMode = (job: KeeperJob, bit: number): Effect.Effect<boolean> =>
  Effect.map(
    job.ask(() => frame(Command.terminalModes), "output"),
    ([modes = bit]) => (modes & bit) !== 0,
  )

const terminalOf = (job: KeeperJob): Terminal => ({
  resize: ({ cols, rows }) => Effect.asVoid(job.ask(() => frame(Command.resize, sizeWords(cols, rows)), "output")),
  canonical: hasMode(job, 1),
  echoes: hasMode(job, 2),
  hasHungUp: () => job.hasHungUp,
})

/** The job must have reached the phase `forked`. */
export const makeTree = (job: KeeperJob, spec: Spec): { readonly tree: Tree; readonly meter: Meter } => {
  const { io } = spec
  const list = Effect.map(
    job.ask(() => frame(Command.members)),
    (words) => pairs(words).map(([pid, ppid]) => ({ pid, ppid })),
  )
  const members = Effect.map(list, (found) => found.map(withArgv))
  const pids = Effect.map(list, (found) => found.map(({ pid }) => pid))
  const meter = new Meter(spec, { pids, isOver: () => job.isOver, reaped: () => job.reaped })
  const outputs = [...job.outputs.values()]
  const context = {
    leaders: job.leaders.pids,
    input: procName(io, job.inputId),
    outputs: () => outputs.map(({ pipe }) => procName(io, pipe.address?.inode ?? job.inputId)),
  }
  const tree: Tree = {
    pid: job.pid,
    engine: "supervisor",
    inputs: job.inputs,
    outputs: job.outputs,
    terminal: io._tag === "Pty" ? terminalOf(job) : undefined,
    exit: Effect.map(
      job.until(() => job.leaderExited),
      () => job.exit,
    ),
    ...inspectTree({ ...context, members, list }),
    processes: Effect.map(members, (found) => found.map(withUsage)),
    // Once supervision is lost, the keeper's account is incomplete.
    usage: Effect.map(meter.usage, (usage) => (job.isOver && !job.leaderExited ? {} : usage)),
    overLimit: meter.overLimit,
    emptied: job.until(() => job.phase === "emptied"),
    signal: (signal, target) => {
      const number = signalNumber(signal)
      if (number === undefined) return Effect.succeed({ leader: false, failures: [{ pid: job.pid, code: "EINVAL" }] })
      return Effect.map(
        job.ask(() => signalFrame(number, target)),
        toDelivery,
      )
    },
    drain: Effect.andThen(
      job.ask(() => frame(Command.drain), "output"),
      Effect.forEach(outputs, (output) => output.drain, { discard: true }),
    ),
    release: (released) => Effect.asVoid(job.release(pidWords(released))),
    setHeld: (held) => Effect.asVoid(job.setHeld(held)),
    lostOutputs: () => job.lostOutputs,
    onDiagnostic: job.diagnostics.listen,
  }
  return { tree, meter }
}
