import { Effect, Option, Schedule } from "effect"
import type { Delivery, Member, Tree } from "../../engine/Engine.ts"

/** How long the killed get to vanish. */
export const afterKill = 1000
/** SIGKILL is repeated this often, for processes that were forked while it was being sent. */
const killEvery = 50

export interface Stop {
  readonly signal: NodeJS.Signals
  /** Waits until the grace is over. */
  readonly grace: Effect.Effect<void>
  /** Only these members, if given. */
  readonly only?: ReadonlyArray<number> | undefined
  readonly report: (message: string) => void
  readonly onDelivery?: ((delivery: Delivery) => void) | undefined
}

export const failedSignal = (signal: string, { pid, code }: Delivery["failures"][number]): string =>
  `Could not send ${signal} to process ${pid}: ${code}.`

/** The signal and SIGCONT, SIGKILL after the grace, and at most a second more. Gives the members that outlive it all. */
export const stopTree = Effect.fnUntraced(function* (
  tree: Tree,
  { signal: first, grace, only, report, onDelivery }: Stop,
): Effect.fn.Return<ReadonlyArray<Member>> {
  const reported = new Set<string>()
  const send = (signal: NodeJS.Signals): Effect.Effect<void> =>
    Effect.map(tree.signal(signal, only ?? "tree"), (delivery) => {
      // Waking a process is not what ends it.
      if (signal !== "SIGCONT") onDelivery?.(delivery)
      for (const message of delivery.failures.map((failure) => failedSignal(signal, failure))) {
        if (!reported.has(message)) report(message)
        reported.add(message)
      }
    })
  const remaining = Effect.map(tree.members, (members) => members.filter(({ pid }) => only?.includes(pid) ?? true))
  const gone =
    only === undefined
      ? tree.emptied
      : Effect.repeat(remaining, { schedule: Schedule.spaced(10), until: ({ length }) => length === 0 })

  yield* send(first)
  yield* send("SIGCONT")
  if (yield* Effect.raceFirst(Effect.as(gone, true), Effect.as(grace, false))) return []
  yield* send("SIGKILL")
  const keepKilling = Effect.schedule(send("SIGKILL"), Schedule.spaced(killEvery))
  const killed = yield* Effect.timeoutOption(Effect.raceFirst(gone, keepKilling), afterKill)
  return Option.isSome(killed) ? [] : yield* remaining
})
