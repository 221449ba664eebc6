// What a job uses, in the public form, and its limit on memory.
import { Duration, Effect } from "../../effect.ts"
import type { MemberUsage } from "../../engine/Engine.ts"
import type { Result } from "../../model/Result.ts"
import type { ProcessInfo, Usage } from "../../model/usage.ts"
import type { Entry, Live } from "../Entry.ts"
import { nameOf } from "../manager/naming.ts"

const withDuration = <A extends MemberUsage>({ cpu, ...rest }: A): Omit<A, "cpu"> & Pick<Usage, "cpu"> => ({
  ...rest,
  ...(cpu !== undefined && { cpu: Duration.millis(cpu) }),
})

/** An ended job gives the usage in its result, since its tree may now belong to the job that adopted its leftovers. */
export const usage = ({ state }: Entry, { tree }: Live): Effect.Effect<Usage> =>
  state.isEnded
    ? Effect.map(state.result, ({ usage }) => ({ ...usage, memory: 0 }))
    : Effect.map(tree.usage, withDuration)

export const processes = (entry: Entry, { tree }: Live): Effect.Effect<ReadonlyArray<ProcessInfo>> =>
  Effect.map(entry.state.isEnded ? Effect.succeed([]) : tree.processes, (members) =>
    members.map(({ argv, ...member }) => withDuration({ ...member, ...nameOf(entry, { ...member, argv }) })),
  )

export const finalUsage = ({ tree }: Live): Effect.Effect<Result["usage"]> =>
  Effect.map(tree.usage, ({ cpu, peakMemory }) =>
    cpu === undefined || peakMemory === undefined ? undefined : { cpu: Duration.millis(cpu), peakMemory },
  )

/** The share of its limit by which a job may still grow while it is being stopped for passing it. */
const roomToCleanUp = 0.1
const watchEvery = 50

/** All members are signalled together, since the one that is growing must not wait for its parent. */
export const enforceMaxMemory = Effect.fnUntraced(function* (
  entry: Entry,
  { tree }: Live,
  limit: number,
): Effect.fn.Return<void> {
  const bytes = yield* tree.overLimit
  entry.report(`The job used ${bytes} bytes of memory, which is over its maxMemory of ${limit}.`)
  void entry.stop({ reason: "limit", order: "together" }, false)
  do yield* entry.layer.time.sleep(watchEvery)
  while (((yield* tree.usage).memory ?? 0) <= bytes + roomToCleanUp * limit)
  entry.report("The job went on growing, so it was killed without the rest of its grace.")
  void entry.stop({ reason: "limit", grace: 0 }, false)
})
