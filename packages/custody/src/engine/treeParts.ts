// The parts from which every engine builds its trees.
import { Array as Arr, Effect } from "../effect.ts"
import type { LeaderExit, Member, StageExit, Tree, TreeExit } from "./Engine.ts"
import { signalName } from "../model/signals.ts"

/** Reports an error that ends nothing. */
export type Report = (message: string) => void

export interface DiagnosticSource {
  readonly report: Report
  readonly listen: Tree["onDiagnostic"]
}

/** Passes a tree's errors to its listener. Those that come before there is one are kept for it, without duplicates. */
export const makeDiagnostics = (): DiagnosticSource => {
  const early = new Set<string>()
  let listener: Report = (message) => void early.add(message)
  return {
    report: (message) => listener(message),
    listen: (next) => {
      listener = next
      for (const message of early) next(message)
      early.clear()
    },
  }
}

/** The longest pause of a poller, in milliseconds. */
const longestPause = 250

/** Nothing announces the death of a process that is not the host's child, so engines poll at growing intervals. */
export interface Poller {
  /** Waits in real time, and with `ref` keeps the host alive meanwhile. */
  readonly pause: (ref: boolean) => Effect.Effect<void>
  /** Ends the pauses under way, and makes the next ones short again. */
  readonly hurry: () => void
}

/** Makes a poller, whose first pause is a millisecond. */
export const makePoller = (): Poller => {
  const sleepers = new Set<() => void>()
  let length = 1
  return {
    pause: (ref) =>
      Effect.callback<void>((resume) => {
        const cancel = (): void => {
          clearTimeout(timer)
          sleepers.delete(wake)
        }
        const wake = (): void => {
          cancel()
          resume(Effect.void)
        }
        const timer = setTimeout(wake, length)
        if (!ref) timer.unref()
        length = Math.min(length * 1.25, longestPause)
        sleepers.add(wake)
        return Effect.sync(cancel)
      }),
    hurry: () => {
      length = 1
      for (const wake of Array.from(sleepers)) wake()
    },
  }
}

/** Converts an exit as a runtime reports it. The signal is a name or a number, and 0 means that there was none. */
export const leaderExit = (exitCode: number | null, signal: string | number | null): LeaderExit =>
  signal
    ? { _tag: "Signaled", signal: typeof signal === "number" ? signalName(signal) : signal }
    : { _tag: "Exited", exitCode: exitCode ?? 0 }

/** A tree ends as its last stage does. Only a pipeline also lists the ending of every stage. */
export const treeExit = (last: LeaderExit, stages: ReadonlyArray<StageExit>): TreeExit =>
  stages.length > 1 ? { ...last, stages } : last

/** These pids, and those of all their descendants among the processes. */
export const withDescendants = (
  pids: Iterable<number>,
  processes: ReadonlyArray<Omit<Member, "argv">>,
): ReadonlySet<number> => {
  const children = Arr.groupBy(processes, ({ ppid }) => `${ppid}`)
  const found = new Set(pids)
  for (const parent of found) for (const { pid } of children[`${parent}`] ?? []) found.add(pid)
  return found
}

export const warnOfSurvivors = (pids: ReadonlyArray<number>): Effect.Effect<void> =>
  pids.length === 0 ? Effect.void : Effect.logWarning(`Processes survived SIGKILL: ${pids.join(", ")}`)
