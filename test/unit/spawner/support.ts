// Runs programs written against Effect's own interface, on the stock layer and on ours.
import { readFileSync } from "node:fs"
import { NodeServices } from "@effect/platform-node"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger, Stream } from "effect"
import { ChildProcess, ChildProcessSpawner } from "effect/process"
import { leakCheck } from "effect-custody/testing"
import { engines } from "../../support/engines.ts"
import { scratch, until } from "../../support/machine.ts"
import { layerWith } from "../../../packages/custody/src/spawner/index.ts"

export const sh = (script: string, options: ChildProcess.CommandOptions = {}) =>
  ChildProcess.make("sh", ["-c", script], options)

export const bytes = (...texts) => Stream.fromIterable(texts.map((one) => Buffer.from(one)))

export const text = (stream) => Stream.mkString(Stream.decodeText(stream))

/** Starts a command, and gives `[stdout, stderr, exit code]`. */
export const finish = (command) =>
  Effect.flatMap(command, ({ stdout, stderr, exitCode }) =>
    Effect.all([text(stdout), text(stderr), exitCode], { concurrency: 3 }),
  )

export const stdoutOf = (command) => ChildProcessSpawner.ChildProcessSpawner.use((spawner) => spawner.string(command))

/** A failure as its reason and origin, such as "NotFound ChildProcess.spawn". */
export const failureOf = (effect) =>
  Effect.map(Effect.flip(effect), ({ reason }) => `${reason._tag} ${reason.module}.${reason.method}`)

/** Waits until a line has been written to the file, and gives it. */
export const lineIn = (file) =>
  until(
    Effect.orElseSucceed(
      Effect.try(() => /^(.+)\n/.exec(readFileSync(file, "utf8"))?.[1]),
      () => undefined,
    ),
    file,
  )

/** Runs a generator in a scope under this layer. It is passed a scratch folder, and a list of what is logged. */
export const runOn = Effect.fnUntraced(function* (layer, program) {
  const [folder, logged] = [yield* scratch, []]
  const logger = Logger.layer([Logger.make(({ message }) => logged.push(String(message)))])
  return yield* Effect.gen(() => program(folder, logged)).pipe(
    Effect.scoped,
    Effect.provide(Layer.provide(layer, logger)),
  )
}, Effect.scoped)

/** The same on our layer, which must leave nothing behind. */
const runOnOurs = (options, program) => leakCheck(runOn(layerWith(options), program), { settle: 15_000 })

/** A test that the program gives this result on the stock layer, and on ours with each engine. */
export const same = (name, expected, program) =>
  it.live(name, () =>
    Effect.gen(function* () {
      expect(yield* runOn(NodeServices.layer, program), "stock").toEqual(expected)
      for (const { name: engine } of engines) {
        expect(yield* runOnOurs({ engine, grace: "20 seconds" }, program), engine).toEqual(expected)
      }
    }),
  )

/** Declares the same tests of our layer for each engine. Each is also passed its `context`. */
export const onEachEngine = (declare) =>
  describe.each(engines.map(({ name }) => name))("on the %s engine", (engine) =>
    declare(
      (name, program, options = {}) =>
        it.live(name, (context) =>
          runOnOurs({ engine, ...options }, (folder, logged) => program(folder, logged, context)),
        ),
      engine,
    ),
  )
