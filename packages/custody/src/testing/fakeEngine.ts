import { randomUUID } from "node:crypto"
import { rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Deferred, Effect, Exit, Layer } from "../effect.ts"
import { layer } from "../layer.ts"
import type { LayerOptions } from "../model/options.ts"
import type { SpawnError } from "../model/errors.ts"
import type { Engine } from "../engine/Engine.ts"
import { Machine } from "../job/Machine.ts"
import type { FakeProcess } from "./FakeProcess.ts"
import { FakeTree } from "./FakeTree.ts"

/** How fake processes behave. */
export interface FakeScript {
  /** Runs when a process exists, before its start succeeds. Fail to fake a failed spawn, or wait to hold it pending. */
  readonly onStart?: ((process: FakeProcess) => Effect.Effect<void, SpawnError>) | undefined
  /** The life of each leader, which exits with the code that this gives. By default it lives until it is ended. */
  readonly program?: ((process: FakeProcess) => Effect.Effect<number>) | undefined
}

/** An engine that starts no real process. */
export interface FakeEngine {
  /** The leader of every job, or of each of its stages, that was started, in order. */
  readonly processes: ReadonlyArray<FakeProcess>
  /** The real services on this engine. Unless `logDir` is set, their logs are removed with the layer. */
  readonly layer: (options?: LayerOptions) => ReturnType<typeof layer>
}

/** Fake pids are above every real one, so a signal that is sent to one by mistake reaches no process. */
const firstPid = 2 ** 30

/** The folder is made by the first log that needs it, because a sweep builds thousands of layers that write none. */
const temporaryFolder = Effect.acquireRelease(
  Effect.sync(() => join(tmpdir(), `custody-fake-${randomUUID()}`)),
  (folder) => Effect.sync(() => rmSync(folder, { recursive: true, force: true })),
)

/**
 * Makes a scriptable engine, for testing code that runs commands without running any. It works with `TestClock`.
 *
 * @example
 * ```ts
 * const fake = makeFakeEngine({ program: (process) => Effect.sync(() => process.write("ok\n")).pipe(Effect.as(0)) })
 * program.pipe(Effect.provide(fake.layer()))
 * ```
 */
export const makeFakeEngine = ({ onStart, program }: FakeScript = {}): FakeEngine => {
  const processes: Array<FakeProcess> = []
  let pid = firstPid

  const start: Engine["start"] = Effect.fnUntraced(function* (spec) {
    const fake = yield* Effect.acquireRelease(
      Effect.sync(() => {
        const fake = new FakeTree(spec, () => pid++)
        processes.push(...fake.leader.stages)
        return fake
      }),
      (fake) => Effect.sync(() => fake.signal("SIGKILL", "tree")),
    )
    if (onStart !== undefined) yield* onStart(fake.leader)
    if (program === undefined) return fake.tree
    for (const leader of fake.leader.stages) {
      const life = Effect.suspend(() => program(leader)).pipe(
        Effect.map(leader.exit),
        Effect.catchDefect((defect) =>
          Deferred.done(fake.exit, Exit.succeed({ _tag: "Lost", message: `The fake program died: ${String(defect)}` })),
        ),
      )
      yield* Effect.forkScoped(Effect.raceFirst(Deferred.await(fake.exit), life))
    }
    return fake.tree
  })

  const machine = Layer.effect(
    Machine,
    Effect.map(temporaryFolder, (folder) => ({
      makeEngine: () => Effect.succeed({ name: "fake", start }),
      defaultLogFolder: () => folder,
      realTime: false,
    })),
  )
  return {
    processes,
    layer: (options) => Layer.provide(layer(options), Layer.fresh(machine)),
  }
}
