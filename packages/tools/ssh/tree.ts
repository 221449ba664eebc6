// A tree at the far end that ssh alone would leave running.
import { Deferred, type Duration, Effect, Queue } from "effect"
import { Shell } from "effect-custody"

/** One member leaves its parent and its session. With `isDeaf` only SIGKILL ends it. Each of the two prints its pid. */
const treeScript = (isDeaf: boolean): string =>
  `(setsid sh -c '${isDeaf ? 'trap "" TERM HUP; ' : ""}echo $$; exec sleep 120' &); echo $$; exec sleep 120`

export interface TreeOptions {
  readonly isDeaf: boolean
  readonly grace: Duration.Input
}

/** Forks a caller that runs the tree, and waits until it has its job and both members are up. */
export const runTree = Effect.fnUntraced(function* ({ isDeaf, grace }: TreeOptions) {
  const shell = yield* Shell
  const lines = yield* Queue.unbounded<string>()
  // Output can overtake the answer to the start, and a link that is lost between the two refuses the start.
  const started = yield* Deferred.make<void>()
  const caller = yield* shell
    .start(treeScript(isDeaf), { grace, onLine: ({ text }) => Effect.asVoid(Queue.offer(lines, text)) })
    .pipe(
      Effect.tap(Deferred.succeed(started, undefined)),
      Effect.flatMap((job) => job.wait),
      Effect.scoped,
      Effect.forkScoped,
    )
  yield* Deferred.await(started)
  const pids = yield* Effect.replicateEffect(Effect.map(Queue.take(lines), Number), 2)
  return { caller, pids }
})
