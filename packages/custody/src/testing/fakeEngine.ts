import { randomUUID } from "node:crypto"
import { rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Deferred, Effect, Exit, Layer, Schema } from "../effect.ts"
import { layer } from "../layer.ts"
import type { LayerOptions } from "../model/options.ts"
import type { SpawnError } from "../model/errors.ts"
import { firstCommand } from "../model/session.ts"
import * as Is from "../model/validate.ts"
import type { Engine } from "../engine/Engine.ts"
import { Machine } from "../job/Machine.ts"
import type { FakeProcess } from "./FakeProcess.ts"
import { FakeTree } from "./FakeTree.ts"
import { type FakeReplies, programFor, type ReplyTable, tableOf } from "./replies.ts"

/** How fake processes behave. */
export interface FakeScript {
  /** Runs when a process exists, before its start succeeds. Fail to fake a failed spawn, or wait to hold it pending. */
  readonly onStart?: ((process: FakeProcess) => Effect.Effect<void, SpawnError>) | undefined
  /** What each command prints, and how it exits. Any other goes to `program`, or else fails with a `SpawnError`. */
  readonly replies?: FakeReplies | undefined
  /** The life of each leader, which exits with the code that this gives. By default it lives until it is ended. */
  readonly program?: ((process: FakeProcess) => Effect.Effect<number>) | undefined
}

/** An engine that starts no real process. */
export interface FakeEngine {
  /** The leader of every job, or of each of its stages, that was started, in order. */
  readonly processes: ReadonlyArray<FakeProcess>
  /** The `command` of each of those. */
  readonly commands: ReadonlyArray<string>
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

const validScript = Is.validator(
  "options",
  Is.optionsOf({ onStart: Is.callback(), replies: Schema.Unknown, program: Is.callback() }),
)

/**
 * Makes a scriptable engine, for testing code that runs commands without running any. It works with `TestClock`.
 *
 * @example
 * ```ts
 * const fake = makeFakeEngine({ replies: { "git branch --show-current": "main\n", "npm test": { exitCode: 1 } } })
 * program.pipe(Effect.provide(fake.layer()))
 * ```
 */
export const makeFakeEngine = (script: FakeScript = {}): FakeEngine => {
  const { onStart, replies, program } = script
  const processes: Array<FakeProcess> = []
  const commands: Array<string> = []
  let pid = firstPid

  const startWith = (table: ReplyTable | undefined): Engine["start"] =>
    Effect.fnUntraced(function* (spec, shown = []) {
      // The command with which a session begins is ours, and so is kept from the test.
      if (shown[0] === firstCommand) {
        const fake = new FakeTree(spec, shown, () => pid++)
        fake.leader.exit(0)
        return fake.tree
      }
      const fake = yield* Effect.acquireRelease(
        Effect.sync(() => {
          const fake = new FakeTree(spec, shown, () => pid++)
          processes.push(...fake.leader.stages)
          commands.push(...fake.leader.stages.map(({ command }) => command))
          return fake
        }),
        (fake) => Effect.sync(() => fake.signal("SIGKILL", "tree")),
      )
      if (onStart !== undefined) yield* onStart(fake.leader)
      for (const leader of fake.leader.stages) {
        const play = table === undefined ? program : yield* programFor(leader.command, table, program)
        if (play === undefined) continue
        const life = Effect.suspend(() => play(leader)).pipe(
          Effect.map(leader.exit),
          Effect.catchDefect((defect) =>
            Deferred.done(
              fake.exit,
              Exit.succeed({ _tag: "Lost", message: `The fake program died: ${String(defect)}` }),
            ),
          ),
        )
        yield* Effect.forkScoped(Effect.raceFirst(Deferred.await(fake.exit), life))
      }
      return fake.tree
    })

  const machine = Layer.effect(
    Machine,
    Effect.gen(function* () {
      yield* validScript(script)
      const start = startWith(replies === undefined ? undefined : yield* tableOf(replies))
      const folder = yield* temporaryFolder
      return {
        makeEngine: () => Effect.succeed({ name: "fake", start }),
        defaultLogFolder: () => folder,
        realTime: false,
      }
    }),
  )
  return {
    processes,
    commands,
    layer: (options) => Layer.provide(layer(options), Layer.fresh(machine)),
  }
}
