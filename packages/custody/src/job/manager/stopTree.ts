import { Effect, Option, Schedule, type Scope } from "../../effect.ts"
import type { Delivery, Member, Target, Tree } from "../../engine/Engine.ts"
import type { Entry } from "../Entry.ts"
import { sendFirstSignal } from "./stopOrder.ts"

/** How many milliseconds a stop waits for processes to go after SIGKILL. */
export const afterKill = 1000
/** SIGKILL is repeated this often, for processes that were forked while it was being sent. */
const killEvery = 50

export interface StopTreeOptions {
  /** If this is given, only these members are stopped. */
  readonly only?: ReadonlyArray<number> | undefined
  readonly onDelivery?: ((delivery: Delivery) => void) | undefined
}

export const failedSignal = (signal: string, { pid, code }: Delivery["failures"][number]): string =>
  `Could not send ${signal} to process ${pid}: ${code}.`

/**
 * Sends the stop signal and SIGCONT, then SIGKILL after the grace, and waits at most a second more. Gives the members
 * that survive. The signal and the grace are those of the requested stop, or for leftovers those of the plan.
 */
export const stopTree = Effect.fnUntraced(function* (
  entry: Entry,
  tree: Tree,
  { only, onDelivery }: StopTreeOptions,
): Effect.fn.Return<ReadonlyArray<Member>, never, Scope.Scope> {
  const { plan, state, requests, report } = entry
  const { time } = entry.layer
  const reported = new Set<string>()
  const everyone = only ?? "tree"
  const send = (signal: NodeJS.Signals, target: Target = everyone): Effect.Effect<void> =>
    Effect.map(tree.signal(signal, target), (delivery) => {
      // SIGCONT only wakes a process, so its delivery does not count as the cause of the ending.
      if (signal !== "SIGCONT") onDelivery?.(delivery)
      for (const message of delivery.failures.map((failure) => failedSignal(signal, failure))) {
        if (!reported.has(message)) report(message)
        reported.add(message)
      }
    })
  const countAsSignalled = (pids: ReadonlyArray<number>): Effect.Effect<void> =>
    Effect.map(tree.signal("SIGCONT", pids), (delivery) => onDelivery?.(delivery))
  const chosen = only && new Set(only)
  const remaining = Effect.map(tree.members, (members) => members.filter(({ pid }) => chosen?.has(pid) ?? true))
  const gone =
    only === undefined
      ? tree.emptied
      : Effect.repeat(remaining, { schedule: Schedule.spaced(10), until: ({ length }) => length === 0 })

  const began = time.now()
  const stop = requests.stop ?? requests.planned({})
  const killAt = (): number => Math.min(stop.killAt, requests.stop?.killAt ?? Infinity)
  const graceUsed = (): number => (time.now() - began) / Math.max(1, killAt() - began)
  const hasLeader = !state.isLeaderGone && plan.kind !== "leftovers"
  const order = stop.order === "leader" && !hasLeader ? "parents" : stop.order
  const rest = yield* sendFirstSignal(tree, { signal: stop.signal, order, everyone, send, countAsSignalled, graceUsed })
  if (tree.signals?.has("SIGCONT") ?? true) yield* send("SIGCONT")
  const graceOver = Effect.as(time.sleepUntil(killAt, requests.changed), false)
  if (yield* Effect.raceAllFirst([Effect.as(gone, true), graceOver, Effect.andThen(rest, Effect.never)])) return []
  yield* send("SIGKILL")
  if (stop.hasGrace && requests.stop?.hasGrace !== false) {
    yield* entry.warn(
      `Job ${entry.id} outlasted its grace after ${stop.signal}, so SIGKILL was sent. Raise grace if it needs longer.`,
    )
  }
  const keepKilling = Effect.schedule(send("SIGKILL"), Schedule.spaced(killEvery))
  const killed = yield* Effect.timeoutOption(Effect.raceFirst(gone, keepKilling), afterKill)
  return Option.isSome(killed) ? [] : yield* remaining
}, Effect.scoped)
